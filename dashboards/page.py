"""Pages, each one HTML document that loads nothing else."""

import base64
import hashlib
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from . import grids, readings, sheet, wording
from .summary import STAND_IN_NOTE, Summary

_STYLE = (files("toolshake.dashboards") / "static" / "style.css").read_text("utf-8")
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()

# No script runs, and the one style sheet is allowed by its hash.
CONTENT_POLICY = (
    f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; img-src data:; "
    "base-uri 'none'; form-action 'none'"
)

_templates = Environment(
    loader=PackageLoader("toolshake.dashboards"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(text=wording.excerpt, number="{:,}".format, share="{:.2%}".format)
_SHARED = {
    "say": wording,
    "sheet": sheet,
    "grids": grids,
    "readings": readings,
    "style": _STYLE,
    "policy": CONTENT_POLICY,
    "stand_in_note": STAND_IN_NOTE,
}


def render(template: str, **values: object) -> str:
    return _templates.get_template(template).render(_SHARED, **values)


def render_page(summary: Summary) -> str:
    return render("overview.html", summary=summary, measured=summary.consistency)
