"""Checks a deployment from outside: `probe` asks, and `checks` judges what it saw."""
