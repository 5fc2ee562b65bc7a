"""A section of a site that automatic extraction gets wrong: it keeps the offer, and loses the opening hours."""

OFFER = "Members of our cider club get a case of the season's first pressing, delivered to the door each autumn."
HOURS = "Open daily from nine until five."
STORIES = {
    "pruning": [
        "Apple trees are pruned in winter, when the sap is down and the shape of each branch can be seen clearly.",
        "Take out what is dead, then what crosses, and stop before a fifth of the crown has gone to the ground.",
    ],
    "grafting": [
        "A graft joins the variety that you want to a root that suits your soil, and takes about a month to knit.",
        "Cut the scion in January, keep it cold and damp, and bind it to the stock when the buds begin to swell.",
    ],
    "pressing": [
        "The fruit is washed and milled, then folded into cloths and stacked under the beam of the old oak press.",
        "A slow squeeze gives clearer juice than a fast one, so we turn the screw a little every quarter of an hour.",
    ],
}


def story(name, extra="", head=""):
    menu = " ".join(f'<a href="/notes/{each}">{each.title()}</a>' for each in STORIES)
    first, second = STORIES[name]
    return (
        f'<!doctype html><html lang="en"><head><title>{name.title()}</title>{head}</head><body><nav>{menu}</nav>'
        f'<main><article class="post"><h1>{name.title()}</h1><p>{first}</p>'
        f'<div class="box"><h2>For members</h2><p>{OFFER}</p></div><p>{second}</p>{extra}</article></main>'
        f'<footer><div class="hours"><p>{HOURS}</p></div><p>© The Orchard</p></footer></body></html>'
    )
