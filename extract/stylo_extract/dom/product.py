"""The price, availability and SKU that a page declares for its own product, where all its variants agree on them."""

import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import NamedTuple

from stylo_extract.dom.json_ld import JsonLd, JsonNode, scalar
from stylo_extract.dom.microdata import read_item
from stylo_extract.dom.offers import as_amount, as_availability, as_currency, current_prices, price_range
from stylo_extract.dom.parse import HtmlPage
from stylo_extract.dom.prices import has_price
from stylo_extract.dom.subject import PageIdentity, name_of
from stylo_extract.dom.tree import names, text_key, text_of

_PRODUCT_TYPES = ("Product", "ProductGroup", "ProductModel", "Book", "Vehicle", "Car")
_PROPERTIES = names(
    "name url sku offers hasVariant price lowPrice highPrice offerCount priceCurrency availability priceSpecification"
    " priceType minPrice maxPrice referenceQuantity"
)
_PRODUCT_PAGES = names("product product.item og:product")
_SKU = re.compile(r"(?=.{1,64}$)\S+(?: \S+){0,3}")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_MOST_PRODUCTS = 200


class ProductFacts(NamedTuple):
    """A value that is missing, or differs between variants, is empty."""

    price: str = ""
    currency: str = ""
    availability: str = ""
    sku: str = ""


def read_product(page: HtmlPage, title: str, canonical: str) -> ProductFacts:
    declared = page.schema.subjects_of_type(*_PRODUCT_TYPES) + _microdata_products(page)
    own = _own_products(page, declared, title, canonical) if 0 < len(declared) <= _MOST_PRODUCTS else []
    has_open_graph = bool(own) or page.meta.get("og:type", "" if declared else "product").lower() in _PRODUCT_PAGES
    parts = _with_variants_and_offers(page.schema, own)
    if not has_open_graph:
        return ProductFacts()

    priced = [each for part in parts for each in current_prices(page.schema, part)]
    currencies = _distinct(as_currency(each.get("priceCurrency")) for each in (*parts, *priced))
    availabilities = _distinct(as_availability(part.get("availability")) for part in parts)
    # Open Graph has room for one variant only, so it counts where schema.org says nothing.
    return ProductFacts(
        price=_common_price(page, priced) if len(currencies) <= 1 else "",
        currency=_only(currencies or _open_graph(page, "price:currency", as_currency)),
        availability=_only(availabilities or _open_graph(page, "availability", as_availability)),
        sku=_only(_skus(own, parts) or _open_graph(page, "retailer_item_id", _as_sku)),
    )


def _distinct(values: Iterable[str]) -> set[str]:
    return set(values) - {""}


def _only(values: set[str]) -> str:
    return next(iter(values)) if len(values) == 1 else ""


def _open_graph(page: HtmlPage, name: str, read: Callable[[object], str]) -> set[str]:
    return _distinct(map(read, page.all_meta(f"product:{name}") or page.all_meta(f"og:{name}")))


def _common_price(page: HtmlPage, priced: list[JsonNode]) -> str:
    """The one price on which every offer and Open Graph agree. An open range, such as "from 9", is none."""
    amounts = [amount for bounds in map(price_range, priced) if any(bounds) for amount in bounds]
    amounts += _open_graph(page, "sale_price:amount", as_amount) or _open_graph(page, "price:amount", as_amount)
    is_one = all(amounts) and len(set(map(Decimal, amounts))) == 1
    return amounts[0] if is_one and not _options_differ(page, amounts[0]) else ""


def _microdata_products(page: HtmlPage) -> list[JsonNode]:
    """An item that is another's property, such as `isRelatedTo` or `itemListElement`, is not the page's subject."""
    items = [item for item, kind in page.attribute_values("itemtype").items() if "schema.org/Product" in kind]
    return [read_item(item, _PROPERTIES) for item in items if item.get("itemprop") in (None, "", "mainEntity")]


def _own_products(page: HtmlPage, products: list[JsonNode], title: str, canonical: str) -> list[JsonNode]:
    """The nodes that describe the page's product. There are several when each variant or plugin writes its own."""
    kind = page.meta.get("og:type", "").lower()
    if kind == "product.group" or page.schema.of_type("CollectionPage", "SearchResultsPage"):
        return []
    identity = PageIdentity(page, title, canonical)
    here = list(filter(identity.has_url_of, products))
    without_url = [node for node in products if not scalar(node.get("url"))]
    if named := list(filter(identity.has_name_of, here + without_url if here else products)):
        # "Mug - Blue" is a variant of "Mug" if it has the same URL.
        return named + [node for node in here if not identity.has_name_of(node)]
    if kind not in _PRODUCT_PAGES and page.schema.subjects_of_type("Article", "BlogPosting", "Review"):
        return []
    if _count_names(here) == 1:
        return here
    similar = list(filter(identity.resembles, without_url))
    return similar if _count_names(similar) == 1 and (_count_names(products) == 1 or kind in _PRODUCT_PAGES) else []


def _count_names(products: list[JsonNode]) -> int:
    return len(_distinct(text_key(name_of(node)) for node in products))


def _with_variants_and_offers(schema: JsonLd, products: list[JsonNode]) -> list[JsonNode]:
    """Each node once, since references may repeat or form a cycle."""
    parts = list(products)
    seen = set(map(id, parts))
    for part in parts:
        for node in schema.objects(part, "hasVariant", "offers", "itemOffered"):
            if id(node) not in seen:
                seen.add(id(node))
                parts.append(node)
    return parts


def _options_differ(page: HtmlPage, amount: str) -> bool:
    """Whether a menu offers this price beside others. Many shops declare only the first variant's."""
    for menu in page.body.iter("select"):
        labels = [label[:200] for label in map(text_of, menu.iter("option")) if has_price(label)]
        shown = [{Decimal(as_amount(number) or 0) for number in _NUMBER.findall(label)} for label in labels]
        if {Decimal(amount) in numbers for numbers in shown} == {True, False}:
            return True
    return False


def _as_sku(value: object) -> str:
    sku = scalar(value)
    return sku if _SKU.fullmatch(sku) else ""


def _skus(products: list[JsonNode], parts: list[JsonNode]) -> set[str]:
    """The product's own SKU, or else those of its variants. Many shops give the first variant's as the product's."""
    skus = [_as_sku(part.get("sku")) for part in parts]
    of_products = _distinct(skus[: len(products)])
    of_variants = _distinct(skus[len(products) :])
    return of_products if of_products and of_products.isdisjoint(of_variants) else of_products | of_variants
