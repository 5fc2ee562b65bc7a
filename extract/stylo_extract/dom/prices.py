"""Recognises a price in text."""

import re

_SIGN = "[$€£¥₹₩₽₺₴円元]"
_NAME = r"(?<![^\W\d])(?:USD|EUR|GBP|CHF|Rs|kr|zł|Kč|Ft|[Ll]ei|лв|руб)(?![^\W\d])\.?"
_PRICE = re.compile(rf"(?:{_SIGN}|{_NAME})\s?\d|\d\s?(?:{_SIGN}|{_NAME})")


def has_price(text: str) -> bool:
    return _PRICE.search(text) is not None
