"""The visible text of an HTML document, with a line for each heading, paragraph, list item and table row."""

import re
from typing import Any

import lxml.html
from lxml import etree

from ..errors import InputError, require_documents_extra
from ..files import replace_errors
from ..limits import MAX_HTML_DEPTH
from .symbol_fonts import SUPERSCRIPTS, TICKED_BOX, UNTICKED_BOX

# Browsers show what follows these tags, as in concatenated exports, and the parser would drop it.
_DOCUMENT_END = re.compile(r"</(body|html)\s*>", re.IGNORECASE)
_OFTEN_UNCLOSED_TAGS = ("font", "b", "i", "u")
_HIDDEN_TAGS = ("del", "s", "strike", "template", "noscript", "title")
_PRESERVED_WHITESPACE = re.compile(r"white-space\s*:\s*pre", re.IGNORECASE)
_HIDING_STYLE = re.compile(r"line-through|display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)


def convert_html(markup: str, location: str) -> str:
    """Return the text of `markup`. No linked resource is fetched, and no script is run.

    Raises:
        InputError: The markup is nested past the limit, or inscriptis is not installed.
    """
    with require_documents_extra(location, "HTML"):
        from inscriptis.css_profiles import CSS_PROFILES
        from inscriptis.html_engine import Inscriptis
        from inscriptis.model.config import ParserConfig

    if not markup.isascii() and re.search("[\udc80-\udcff]", markup):
        raise InputError(f"{location}: some characters cannot be decoded; name the --encoding.")
    with replace_errors(location, "HTML"):
        parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
        root = etree.fromstring(_DOCUMENT_END.sub("", markup).encode() or b" ", parser)
        if root is None:
            return ""
        for element in list(root.iter()):
            _simplify_element(element)
        etree.strip_tags(root, *_OFTEN_UNCLOSED_TAGS)
        # The parser recovers from a fatal error, which is nesting past its own limit, by dropping the rest.
        if parser.error_log.filter_from_fatals() or root.xpath("/*" * (MAX_HTML_DEPTH + 1)):
            raise InputError(f"{location}: the HTML is nested past the limit of {MAX_HTML_DEPTH} levels.")
        text = Inscriptis(root, ParserConfig(css=CSS_PROFILES["strict"])).get_text()
    return "\n".join(line.strip() for line in text.strip().split("\n"))


def _simplify_element(element: Any) -> None:
    """Rewrite what inscriptis would misrepresent. It sets table cells side by side, which interleaves their lines."""
    tag, style = element.tag, element.attrib.pop("style", "")
    if _PRESERVED_WHITESPACE.search(style):  # inscriptis expands any other style, such as a margin, to blank lines
        element.set("style", "white-space: pre")
    is_unselected = tag == "option" and "selected" not in element.attrib
    if tag in _HIDDEN_TAGS or is_unselected or "hidden" in element.attrib or _HIDING_STYLE.search(style):
        element.clear(keep_tail=True)
        element.tag = "span"
    elif tag in ("table", "tr"):
        element.tag = "div"
    elif tag in ("td", "th"):
        element.tag, element.tail = "span", " "
    elif tag == "sup" and element.text:
        element.text = element.text.translate(SUPERSCRIPTS)
    elif tag == "input" and element.get("type", "").lower() in ("checkbox", "radio"):
        element.tag, element.text = "span", f" {TICKED_BOX if 'checked' in element.attrib else UNTICKED_BOX} "
    elif tag == "input" and element.get("type", "text").lower() in ("text", "number", "date"):
        element.tag, element.text = "span", f" {element.get('value', '')} "
