"""The URLs that agents look for and the origin may not have: .md pages and /llms.txt."""
