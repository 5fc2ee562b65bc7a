"""From canonical blocks to GitHub-flavoured Markdown."""
