"""A page's HTML in, and out the HTML that its scripts make of it in headless Chromium."""
