"""Proves or disproves a bot's claim, from what background threads have already fetched."""
