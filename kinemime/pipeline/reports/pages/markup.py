"""Self-contained HTML pages. They are built as element trees, so whatever a user wrote is escaped."""

import base64
import hashlib
import html
import json
import re
from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from kinemime.common.atomic_files import atomic_write
from kinemime.common.flags import with_flags

ASSETS = Path(__file__).parent / "assets"
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'; frame-src 'self'"


def tag(kind: str, *children: Element | str | None, **attributes: object) -> Element:
    """`tag("p.note", "text", data_at=3)` is `<p class="note" data-at="3">text</p>`. None is left out."""
    name, *classes = kind.split(".")
    element = Element(name, {"class": " ".join(classes)} if classes else {})
    for key, value in attributes.items():
        if value is not None:
            element.set(key.replace("_", "-"), f"{value:.6g}" if isinstance(value, float) else str(value))
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + with_flags(child or "")
        else:
            element.text = (element.text or "") + with_flags(child or "")
    return element


def page(title: str, body: Iterable[Element | None], assets: Iterable[Path] = (), summary: str | None = None) -> bytes:
    """A whole document with the kit's and these styles and ES modules in it. Nothing else may run or load.

    Modules import one another by their files' stems, and the last of `assets` that is one starts the page.
    """
    files = list(assets)
    styles = [ASSETS / "kit.css", *(file for file in files if file.suffix == ".css")]
    modules = [file for file in files if file.suffix == ".js"]
    content = _text(tag("body", *body))
    # No text in a page can hold the page's own hash, and the same page comes out as the same bytes.
    nonce = hashlib.sha256(_text(tag("title", title, summary)) + content).hexdigest()
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=f"{_POLICY}; script-src 'nonce-{nonce}'"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", name="summary", content=summary) if summary else None,
        tag("link", rel="icon", href="data:,"),
        tag("title", f"{title} · kinemime"),
        tag("style", "\n".join(file.read_text("utf-8") for file in styles)),
    )
    if modules:
        imports = {file.stem: _module_address(file) for file in [*sorted(ASSETS.glob("*.js")), *modules]}
        head.append(tag("script", json.dumps({"imports": imports}), type="importmap", nonce=nonce))
        head.append(tag("script", f'import "{modules[-1].stem}";', type="module", nonce=nonce))
    return b'<!doctype html>\n<html lang="en">' + _text(head) + content + b"</html>"


def _text(element: Element) -> bytes:
    return tostring(element, "unicode", method="html").encode("utf-8", "replace")


def _module_address(file: Path) -> str:
    source = file.read_bytes() + f"//# sourceURL={file.name}".encode()
    return "data:text/javascript;base64," + base64.b64encode(source).decode()


def save_page(path: Path, document: bytes) -> None:
    with atomic_write(path) as draft:
        draft.write_bytes(document)


def page_summary(path: Path) -> str | None:
    """What `page` was given as the summary, read without the megabytes that follow it."""
    with path.open("rb") as file:
        found = re.search(rb'<meta name="summary" content="([^"]*)"', file.read(1 << 15))
    return html.unescape(found[1].decode()) if found else None


def masthead(title: str, *more: Element | None) -> Element:
    return tag("header.masthead", tag("span.brand", "kine", tag("b", "mime")), tag("h1", title), *more)


def card(title: str, *children: Element | None, hint: str | None = None) -> Element:
    return tag("section.card", tag("h2", title, tag("small", hint) if hint else None), *children)


def table(heads: Iterable[str], rows: Iterable[Iterable[Element | str]]) -> Element:
    head = tag("thead", tag("tr", *(tag("th", text) for text in heads)))
    body = tag("tbody", *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows))
    return tag("div.scrolls", tag("table", head, body))


def legend(colours: dict[str, str]) -> Element:
    return tag(
        "div.legend", *(tag("span.swatch", name, style=f"--colour:{colour}") for name, colour in colours.items())
    )
