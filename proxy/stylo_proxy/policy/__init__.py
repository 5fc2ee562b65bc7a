"""Verdict and request in, Decision out."""
