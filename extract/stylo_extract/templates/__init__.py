"""Selectors that someone wrote: an operator for one host, or this project for a platform."""
