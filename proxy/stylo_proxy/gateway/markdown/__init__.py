"""Answering a request with Markdown: the page is fetched, judged by HTTP's rules, converted and cached."""
