import pytest

from stylo_extract.dom.parse import parse

XHTML = '<html xmlns="http://www.w3.org/1999/xhtml"><head><title/></head><body>{}</body></html>'


def outline(element):
    attributes = "".join(f" {name}={value}" if value else f" {name}" for name, value in element.items())
    children = "".join(outline(child) + (child.tail or "") for child in element)
    return f"<{element.tag}{attributes}>{element.text or ''}{children}</{element.tag}>"


def body_of(html):
    return outline(parse(html).body).removeprefix("<body>").removesuffix("</body>")


# Each tree is the one that Chromium 156 builds, with names in lower case and a noscript's text parsed as a fragment.
@pytest.mark.parametrize(
    ("html", "tree"),
    [
        ("<svg><path d=M0><p>a</p>b", "<svg><path d=M0></path></svg><p>a</p>b"),
        ("<ul><li hidden><span>a<li>b</ul>", "<ul><li hidden><span>a</span></li><li>b</li></ul>"),
        ("<nav><div>a</nav>b", "<nav><div>a</div></nav>b"),
        ("<h2>a<p>b</p></h2>c", "<h2>a<p>b</p></h2>c"),
        ("<h1>a</h2>b", "<h1>a</h1>b"),
        ("<b>a<p>b</b>c</p>", "<b>a</b><p><b>b</b>c</p>"),
        ("<p><b>a<p>b", "<p><b>a</b></p><p><b>b</b></p>"),
        ("<b><i>a</b>b</i>", "<b><i>a</i></b><i>b</i>"),
        ("<a href=1>a<div><a href=2>b</a></div>", "<a href=1>a</a><div><a href=1></a><a href=2>b</a></div>"),
        ("<a href=1><table><tr><td>a</table></a>", "<a href=1><table><tbody><tr><td>a</td></tr></tbody></table></a>"),
        ("<p><b><b><b><b>a<p>b", "<p><b><b><b><b>a</b></b></b></b></p><p><b><b><b>b</b></b></b></p>"),
        (
            "<table>a<tr><td>b</td><div>c</div></table>",
            "a<div>c</div><table><tbody><tr><td>b</td></tr></tbody></table>",
        ),
        ("<table><form><tr><td>a</form></table>", "<table><form></form><tbody><tr><td>a</td></tr></tbody></table>"),
        (
            "<table><tr><td><div>a<td>b</table>c",
            "<table><tbody><tr><td><div>a</div></td><td>b</td></tr></tbody></table>c",
        ),
        ("<td>a</td><tr>b", "ab"),
        ("<p>a<div>b</div></p>", "<p>a</p><div>b</div><p></p>"),
        ("<span hidden><div>a</span>b</div>c", "<span hidden><div>ab</div>c</span>"),
        ("<dl><dt><span>a<dd>b</dl>", "<dl><dt><span>a</span></dt><dd>b</dd></dl>"),
        ("<pre>\na<ul><li>b</ul></pre>", "<pre>a<ul><li>b</li></ul></pre>"),
        ("<div/>a<br/>b</br>c", "<div>a<br></br>b<br></br>c</div>"),
        ("<embed>a<wbr>b<source>c", "<embed></embed>a<wbr></wbr>b<source></source>c"),
        ("a</body></html><p>b", "a<p>b</p>"),
        ("<head><x-y>a</x-y><meta name=b></head><body class=c>d", "<body class=c><x-y>a</x-y><meta name=b></meta>d"),
        ("<form><div>a</form>b</div>c", "<form><div>ab</div></form>c"),
        ("<button>a<button>b", "<button>a</button><button>b</button>"),
        (
            "<select><option>a<option><b>b</select>c",
            "<select><option>a</option><option><b>b</b></option></select><b>c</b>",
        ),
        ("<template><tr><td>a</template>b", "b"),
        ("<template><div>a</template>b", "b"),
        ("<p>a<noscript><div>b</noscript>c", "<p>a<noscript><div>b</div></noscript>c</p>"),
        ("<head><noscript><img>a</noscript><title>b</title></head>c", "c"),
        ("<noscript><iframe/></noscript>a", "a"),
        (
            "<svg viewBox=0><foreignObject><p>a</p></foreignObject><use xlink:href=b /></svg>c",
            "<svg viewbox=0><foreignobject><p>a</p></foreignobject><use xlink:href=b></use></svg>c",
        ),
        ("<svg><title>a</title><style/><![CDATA[b]]></svg>", "<svg><title>a</title><style></style>b</svg>"),
        ("<math><mi>a</mi><mspace/><p>b", "<math><mi>a</mi><mspace></mspace></math><p>b</p>"),
        ("<p>a<o:p @click=b :c=d>e</o:p>", "<p>a<o:p @click=b :c=d>e</o:p></p>"),
        ("a<!-- b -->c<!-->d<?e f?>g", "acdg"),
        ("<textarea><b>a</textarea><xmp><i>b</xmp>", "<textarea><b>a</textarea><xmp><i>b</xmp>"),
        ("<image src=a>&notit; &#x80;", "<img src=a></img>¬it; €"),
        ("<script><!--<script></script>a</script>b", "b"),
        ("<p id=a id=b>c", "<p id=a>c</p>"),
    ],
)
def test_the_tree_is_a_browsers(html, tree):
    assert body_of(f"<!doctype html>{html}") == tree


@pytest.mark.parametrize(
    ("html", "tree"),
    [
        ("<p title='a&#1;b'>c\x02&#12;d&#xffff;</p>\x03e\ud800", "<p title=ab>c d</p>e?"),
        ("<a<b hidden c\x01d=e>f</a<b>g", "<a_b hidden>f</a_b>g"),
        ("<html a'b lang=&#1;><p {}hidden {{c}}=d>e", "<p>e</p>"),
    ],
)
def test_what_lxml_cannot_store_is_left_out(html, tree):
    assert body_of(html) == tree


def test_an_id_finds_the_first_element_that_has_it():
    page = parse("<div><p><b id=a>first</b></p></div><p id=a>second")
    assert page.by_id("a").text == "first"
    assert page.by_id("b") is None


def test_only_well_formed_xhtml_has_self_closed_elements():
    assert body_of(XHTML.format('<script src="a"/><b hidden=""/>c<br/>')) == (
        "<script src=a></script><b hidden></b>c<br></br>"
    )
    assert body_of(XHTML.replace("<title/>", "").format('<a href="b"/>c</a>')) == "<a href=b>c</a>"


def test_a_streamed_row_replaces_its_fallback_inside_a_table():
    html = (
        '<table><tbody><!--$?--><template id="B:0"></template><tr><td>Loading</td></tr><!--/$--><tr><td>b</table>'
        '<table hidden><tbody id="S:0"><tr><td>a</table>'
    )
    assert list(parse(html).body.find("table").itertext()) == ["a", "b"]
