"""From HTML to a flat list of blocks in canonical forms."""
