"""When a page has finished. Pure: `Tab` takes the readings."""

from typing import NamedTuple

QUIET_SECONDS = 0.3
PATIENT_SECONDS = 2.5  # outlasts any timer that page.js counts as soon
SPLASH_CHARACTERS = 80
APOLOGY_CHARACTERS = 200  # a page that could not get its data says less
PROSE_CHARACTERS = 500


class Reading(NamedTuple):
    hash: int  # of all the text
    own: int  # characters outside menus, headers and footers
    nodes: int
    busy: bool  # still loading, or it says so with aria-busy
    timers: int
    soon: bool  # one of the timers is short


def has_settled(page: Reading, unchanged: float, idle: float) -> bool:
    """For a page with no request open, given the seconds since its text changed and since its last request ended."""
    if page.busy:
        return False
    if page.own < SPLASH_CHARACTERS:
        return unchanged >= PATIENT_SECONDS and idle >= QUIET_SECONDS and not page.timers
    return unchanged >= PATIENT_SECONDS or (min(unchanged, idle) >= QUIET_SECONDS and not page.soon)


def will_do(page: Reading, waiting: bool) -> bool:
    """At the deadline: a ticker or a long poll never ends, but a page that awaits its content must not be taken."""
    return page.own >= (PROSE_CHARACTERS if waiting or page.busy else SPLASH_CHARACTERS)
