"""Made-up sites for the audit, each with other markup. `SITES` gives their pages and a selector for their content."""

import random

_ENGLISH = "lock weir barge towpath sluice mooring bridge culvert reed heron gate paddle basin wharf cargo tiller rope"
_CHINESE = "茶叶山泉春秋采摘烘焙香气清甜回甘冲泡水温器具产地海拔云雾手工揉捻发酵存放"
_JAPANESE = "温泉旅館客室料理季節庭園露天風呂予約到着出発朝食夕食のはをにでとがますおり"


def _sentences(rng, alphabet, count=3):
    if " " in alphabet:
        return " ".join(" ".join(rng.choices(alphabet.split(), k=11)).capitalize() + "." for _ in range(count))
    return "".join("".join(rng.choices(alphabet, k=18)) + "。" for _ in range(count))


def _phrase(rng, alphabet):
    return " ".join(rng.choices(alphabet.split(), k=3)) if " " in alphabet else "".join(rng.choices(alphabet, k=4))


def _table(rng, alphabet):
    rows = "".join(f"<tr><td>{_phrase(rng, alphabet)}<td>{rng.randrange(10, 99)}" for _ in range(3))
    return f"<table><tr><th>{_phrase(rng, alphabet)}<th>{_phrase(rng, alphabet)}{rows}</table>"


def _body(rng, alphabet, alert, price):
    items = "".join(f"<li>{_phrase(rng, alphabet)}" for _ in range(3))
    return (
        f'<p>{_sentences(rng, alphabet)}</p><div class="alert">{alert}</div>'
        f"<h2>{_phrase(rng, alphabet)}</h2><p>{_sentences(rng, alphabet)}</p><ul>{items}</ul>{_table(rng, alphabet)}"
        f'<p>{_phrase(rng, alphabet)} <span class="cost">{price}</span> {_sentences(rng, alphabet, 1)}</p>'
    )


def _links(count, label):
    return "".join(f'<li><a href="/{number}.html">{label} {number}</a>' for number in range(count))


def canal_guide(count=6):
    """Landmarks and widgets. Every page has the same alert, price and last paragraph."""
    rng = random.Random(1)
    return {
        f"/{number}.html": f"""<!doctype html><meta charset=utf-8><title>Reach {number} | Canal guide</title>
        <header><a href="/0.html">Canal guide</a><nav><ul>{_links(count, "Reach")}</ul></nav></header>
        <main><article><h1>Reach {number}</h1>
        {_body(rng, _ENGLISH, "Never open both paddles at once.", "£4.50")}
        <p class="licence">Boats need a licence from the navigation authority.</p></article>
        <div class="share"><a href="https://social.test/share">Share on Social</a></div>
        <form class="newsletter"><p>Get our letter each month.</p><input type=email><button>Sign up</button></form>
        </main><footer><p>© 2026 The canal trust. Page {number} was checked on {number + 1} May.</p></footer>
        <div class="cookie-banner"><p>We use cookies to count visits.</p><button>Accept</button></div>""".encode()
        for number in range(count)
    }


def tea_shop(count=5):
    """Chinese, with no landmarks and no English class names."""
    rng = random.Random(2)
    return {
        f"/{number}.html": f"""<!doctype html><meta charset=utf-8><title>茶{number}</title>
        <div class="daohang"><ul>{_links(count, "茶叶")}</ul></div>
        <div class="zhengwen"><h1>茶{number}</h1>{_body(rng, _CHINESE, "孕妇不宜饮用。", f"¥{number + 88}")}</div>
        <div class="dibu"><a href="/0.html">关于我们</a> <a href="/1.html">联系方式</a></div>""".encode()
        for number in range(count)
    }


def inn():
    """Japanese, on one page."""
    rng = random.Random(3)
    sections = "".join(
        f"<section>{_body(rng, _JAPANESE, alert, price)}</section>"
        for alert, price in [("冬季は休業します。", "12,000円"), ("送迎は要予約。", "8,500円")]
    )
    page = f"""<!doctype html><meta charset=utf-8><title>山の宿</title>
    <header><nav><a href="#a">客室</a> <a href="#b">料理</a></nav></header>
    <div id="honbun"><h1>山の宿</h1>{sections}</div><footer>© 山の宿 無断転載を禁じます。</footer>"""
    return {"/index.html": page.encode()}


SITES = {"canal guide": (canal_guide, "article"), "tea shop": (tea_shop, ".zhengwen"), "inn": (inn, "#honbun")}
