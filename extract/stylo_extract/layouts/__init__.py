"""Caches where each host's pages have their content region, so that later pages can skip the classifier."""
