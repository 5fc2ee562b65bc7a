"""The default profile's selection: find the region that holds the content, and remove the boilerplate in it."""
