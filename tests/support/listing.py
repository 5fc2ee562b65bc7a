"""A blog's list of posts, whose further pages differ from the first only by their query."""

POSTS = {
    1: ["Frost", "Bees", "Windfalls"],
    2: ["Ladders", "Wasps", "Barrels"],
    3: ["Mistletoe", "Canker"],
}


def summary(title):
    return f"{title} took up most of our week in the orchard, and here is what we learned from it all."


def listing(number, key="page"):
    cards = "".join(
        f'<li class="card"><h2><a href="/posts/{title.lower()}">{title}</a></h2>'
        f'<p class="date">{place} May</p><p>{summary(title)}</p></li>'
        for place, title in enumerate(POSTS[number], 1)
    )
    pager = " ".join(f'<a href="?{key}={each}">{each}</a>' for each in POSTS if each != number)
    return (
        "<!doctype html><html lang=en><title>News</title><body><main><h1>News</h1><p>All the news.</p>"
        f'<ul>{cards}</ul><p>Page {number}: {pager} <a href="?clear=1">Clear</a></p></main></body></html>'
    )
