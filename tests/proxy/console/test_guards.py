"""Nothing from a page or a request runs in the console, and the browser talks to the admin listener alone."""

import json
import re
import socket
import time
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from stylo_proxy.admin.reader import assets
from tests.support.net import fetch
from tests.support.orchard import HOURS, story

RUN = "top.document.title=top.sessionStorage.getItem('stylo-token');top.ran=1"
PICTURE = f'<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7"><script>{RUN}</script></svg>'.encode()


@pytest.fixture
def elsewhere():
    """Another host's address. Even a connection that carries no request fails the test."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"http://127.0.0.1:{server.getsockname()[1]}"
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def hostile(away):
    head = f"""<meta http-equiv=refresh content="0;url={away}"><script>{RUN}</script><script src={away}/s></script>
        <link rel=preconnect href={away}><link rel="stylesheet preconnect" href={away}/c><link rel=icon href={away}/i>
        <style>@import "{away}/i"; h1 {{ background: u\\72l({away}/e) }} p {{ background: image-set("{away}/s" 1x) }}
        @font-face {{ font-family: f; src: url({away}/f) }} body {{ font-family: f }}</style>"""
    body = f"""<p>Markup such as &lt;img src=x onerror="{RUN}"&gt; is only text here.</p>
        <p onclick="{RUN}" onmouseover="{RUN}">Point at this paragraph about trees.</p>
        <img src=x onerror="{RUN}" name=querySelector><img src={away}/p srcset="{away}/q 2x">
        <img src=y alt='"><img src=x onerror=top.ran=1>'>
        <p><a href="javascript:{RUN}">Scripted</a> <a href={away}/l ping={away}/p target=_top>Away</a></p>
        <iframe src={away}/f></iframe><iframe srcdoc="<script>{RUN}</script>"></iframe><object data={away}/o></object>
        <form action={away}/f><input id=parentElement name=closest><button>Send</button></form>
        <video src={away}/v></video>
        <svg onload="{RUN}"><style><link rel=preconnect href={away}></style><use href={away}/u#a /></svg>
        <math><mtext><table><mglyph><style><link rel=preconnect href={away}></style></table></mtext></math>
        <noscript><p title="</noscript><link rel=preconnect href={away}>"></p></noscript>
        <xmp></xmp ><link rel=preconnect href={away}></xmp>"""
    return story("pruning", body, head).encode()


def test_a_hostile_page_runs_nothing_and_reaches_no_other_host(console, origin, elsewhere):
    page = console.page
    page.context.unroute_all()  # The listener is the judge, and every address in the page is its own.
    console.read(origin.serving(hostile(elsewhere)))
    for name in ("Scripted", "Away", "Send"):
        console.site.get_by_text(name, exact=True).click()
    console.rendered.get_by_text("is only text here").click()
    console.site.get_by_text("Point at this").click()
    console.site.get_by_text(HOURS).click()
    expect(console.rendered.get_by_text(HOURS)).to_be_visible()
    assert page.evaluate("window.ran") is None and console.token not in page.title()
    assert (
        len(page.context.pages) == 1
        and [frame.url.rpartition("/")[2] for frame in page.frames[1:]] == ["blank.html"] * 2
    )
    live = "script, iframe, object, meta, form, link:not([rel=stylesheet]), [onerror], [onclick], [onload], [ping]"
    expect(console.site.locator(live)).to_have_count(0)


def test_the_frame_would_hold_even_if_markup_got_through(console, elsewhere):
    console.page.context.unroute_all()
    console.read("/notes/pruning")
    markup = f'<img src="{elsewhere}/p" onerror="{RUN}">'
    console.page.evaluate(
        """markup => new Promise((failed) => {
            const { body } = document.querySelector("iframe").contentDocument;
            body.innerHTML = markup;
            body.firstChild.addEventListener("error", () => failed());
        })""",
        markup,
    )
    assert console.page.evaluate("window.ran") is None


def test_the_page_looks_like_itself_through_the_admin_listener(console, origin):
    css = {"Content-Type": "text/css"}
    picture = origin.serving(PICTURE, headers={"Content-Type": "image/svg+xml"})
    inner = origin.serving(b"h1 { color: rgb(1, 2, 3) } body { opacity: 0 }", headers=css)
    sheet = origin.serving(f"@import '..{inner}';".encode(), headers=css)
    curtain = '<div style="position: fixed; inset: 0; background: white"></div>'
    console.read(
        origin.serving(
            story("pruning", f"<img data-src={picture}>{curtain}", f"<link rel=stylesheet href={sheet}>").encode()
        )
    )
    expect(console.site.locator("h1")).to_have_css("color", "rgb(1, 2, 3)")
    expect(console.site.locator("body")).to_have_css("opacity", "1")
    expect(console.site.locator("img")).to_have_js_property("naturalWidth", 7)
    console.site.get_by_text(HOURS).click()
    expect(console.rendered.get_by_text(HOURS)).to_be_visible()
    console.page.get_by_label("Site's styles").uncheck()
    expect(console.site.locator("h1")).to_have_css("color", "rgb(0, 0, 0)")

    # Opened as a document, in the tab that holds the token, the picture still runs nothing.
    console.page.goto(console.url + console.site.locator("img").get_attribute("src"))
    assert console.page.evaluate("[document.documentElement.localName, window.ran, origin]") == ["svg", None, "null"]


def test_hostile_user_agents_and_paths_are_only_text(console):
    page, mark = console.page, "<img/src=x/onerror=top.ran=1>"
    console.crawl(f"/{mark}", {"User-Agent": f'{mark}Bot/1.0 "><script>top.ran=1</script>'})
    console.crawl("/%22%3E%3Cscript%3Etop.ran=1%3C/script%3E")
    console.visit("traffic")
    console.reload_until("onerror")
    page.locator(".decisions").get_by_role("link", name=re.compile("onerror")).first.click()
    expect(page.get_by_role("alert")).to_contain_text("onerror")
    console.visit("reader", path="javascript:top.ran=1", host=mark)
    expect(page.get_by_role("alert")).not_to_contain_text("404")
    assert page.evaluate("[window.ran, document.querySelectorAll('main :is(img, script)').length]") == [None, 0]


def test_assets_need_a_ticket_and_are_never_pages_or_scripts(gateway, origin, elsewhere, token):
    site, period = f"127.0.0.1:{gateway.port}", int(time.time()) // (6 * 3600)
    good = assets.ticket(token, site)

    def status(url, ticket=good):
        return fetch(
            gateway.admin_port, f"{assets.PATH}?{urlencode({'ticket': ticket, 'url': url})}", {"Host": "localhost"}
        ).status

    def typed(kind):
        return f"http://{site}{origin.serving(b'a', headers={'Content-Type': kind})}"

    assert [status(typed(kind)) for kind in ("text/css", "image/png", "font/woff2")] == [200] * 3
    assert [status(typed(kind)) for kind in ("text/html", "text/javascript", "application/json")] == [415] * 3
    forged = good.replace(site, "other.example")
    for ticket in ("é", forged, assets.ticket("another secret", site), assets.ticket(token, site, period - 2)):
        assert status(typed("text/css"), ticket) == 403
    assert status(f"{elsewhere}/a.css") == 422
    assert status(f"http://{site}{origin.serving(b'', 302, {'Location': elsewhere})}") == 502


def test_the_readers_routes_need_the_token_and_refuse_bad_input(gateway, token):
    def post(route, body, token=token):
        headers = {"Host": "localhost", "Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        reply = fetch(gateway.admin_port, f"/console/api/{route}", headers, "POST", json.dumps(body).encode())
        return reply.status, json.loads(reply.body)

    page = post("fetch", {"path": "/notes/pruning"})[1]["page"]
    assert [post(route, {}, "wrong")[0] for route in ("fetch", "read")] == [401, 401]
    assert post("read", {"page": page})[0] == 200
    for bad in (
        {"page": page | {"packed": page["packed"][:40]}},
        {"page": page | {"url": "nowhere"}},
        {"page": page, "yaml": "rules: ["},
        {"page": page, "choices": [{"element": 10**6, "action": "keep"}]},
        {"page": page, "choices": [{"element": 9, "action": "keep"}], "section": "notes"},
    ):
        assert post("read", bad)[0] == 422
