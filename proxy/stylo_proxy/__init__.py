"""A reverse proxy that gives AI crawlers Markdown."""
