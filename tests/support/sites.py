"""A made-up blog whose pages differ as real ones do."""

import random
import re

NOUNS = re.findall(r"\w+", "tide harbour rope sail anchor chart engine keel storm lantern crew berth")
VERBS = re.findall(r"\w+", "shelters follows needs crosses marks outlasts steadies guides meets slows warns carries")
KINDS = re.findall(r"\w+", "old northern quiet heavy narrow salted early patient broken distant painted careful")
NEWSLETTER = "Every week our editors send the best of these stories to thousands of readers, and it costs nothing."


def paragraphs(number, count=5):
    pick = random.Random(number).choice

    def clause():
        return f"{pick(KINDS)} {pick(NOUNS)} {pick(VERBS)} {pick(KINDS)} {pick(NOUNS)}"

    return [" ".join(f"The {clause()}, while each {clause()}." for _ in range(3)) for _ in range(count)]


def frame(main, title="Harbour notes", footer=""):
    menu = "".join(f'<li><a href="/{name}">{name.title()} section</a></li>' for name in NOUNS[:6])
    return (
        f'<!doctype html><html lang="en"><head><title>{title}</title></head><body>'
        f'<header class="masthead"><nav class="menu"><ul>{menu}</ul></nav></header>'
        '<nav class="breadcrumb" aria-label="Breadcrumb"><a href="/">Home</a> › <a href="/log">Logbook</a></nav>'
        f'<main>{main}</main><footer class="colophon"><p>© 2026 Harbour notes. All rights reserved.</p>'
        f"{footer}</footer></body></html>"
    )


def post(number, inside="", after="", wrapper='article class="post"', footer=""):
    first, *rest = (f"<p>{text}</p>" for text in paragraphs(number))
    body = f"<{wrapper}><h1>Voyage {number}</h1>{first}{inside}{''.join(rest)}</{wrapper.split()[0]}>{after}"
    return frame(body, f"Voyage {number}", footer)


def is_whole(result, number):
    return all(text in result.text for text in paragraphs(number))
