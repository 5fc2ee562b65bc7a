"""Whether a conversion kept so little that the operator should look at it."""

from stylo_extract.pipeline import Result

LITTLE = 200  # bytes of text, which is about as much in any script
SOME = 1500
PARAGRAPH = 150
SMALL_SHARE = 0.2


def is_thin(result: Result) -> bool:
    """Hardly any text, or a little out of much prose. A paywall explains either, and a template the second."""
    kept = len(result.text.encode())
    if result.paywalled or kept >= SOME:
        return False
    if kept < LITTLE or result.match == "operator":
        return kept < LITTLE
    prose = sum(size for block in result._reading.blocks if (size := len(block.text.encode())) >= PARAGRAPH)
    return kept < prose * SMALL_SHARE
