"""Errors that a conversion raises."""


class PageTooLarge(ValueError):
    """The page has more tags, or nests them more deeply, than a conversion will take on."""
