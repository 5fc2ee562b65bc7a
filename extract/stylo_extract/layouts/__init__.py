"""Selectors that Stylo works out for itself, from the pages of one host."""
