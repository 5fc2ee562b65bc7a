"""The public entry points."""

from stylo_extract.options import Options
from stylo_extract.pipeline import Result, convert
from stylo_extract.roles import Profile


def extract(
    html: bytes | str,
    url: str | None = None,
    *,
    profile: str = "rag-full",
    charset: str | None = None,
    front_matter: bool = True,
) -> Result:
    """Convert one page and learn nothing. `charset` is the one from Content-Type."""
    return convert(html, url, charset, Options(Profile(profile), front_matter))
