"""Self-contained HTML pages, from the templates in assets/."""

import base64
import hashlib
from collections.abc import Iterator
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

_TEMPLATES = Environment(
    loader=PackageLoader(__package__, "assets"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
_TEMPLATES.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}


def render_page(name: str, scripts: tuple[str, ...] = (), **variables: object) -> Iterator[str]:
    """Stream the template `name`.html. Its content security policy allows only `scripts`, and no request."""
    script = _concatenate_assets(*scripts)
    return _TEMPLATES.get_template(f"{name}.html").generate(
        style=_concatenate_assets("page.css", f"{name}.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        **variables,
    )


def _concatenate_assets(*names: str) -> str:
    return "\n".join((files(__package__) / "assets" / name).read_text(encoding="utf-8") for name in names)
