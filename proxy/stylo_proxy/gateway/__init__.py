"""The request path: listener, decision, Markdown response and origin relay."""
