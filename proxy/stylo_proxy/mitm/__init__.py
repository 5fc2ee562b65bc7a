"""Stylo as a mitmproxy addon."""
