"""From the parts to HTML. Every value is cleared of secrets and escaped here, whichever template shows it."""

from __future__ import annotations

import base64
import hashlib
import re
from datetime import datetime
from importlib.resources import files

import jinja2
from markupsafe import Markup

from sgpo.display.ledger import made_by, verdict_words
from sgpo.display.writing import duration, spending
from sgpo.ledger.amounts import amount, change_of, figure_of, migration_table, usage_change, usage_table
from sgpo.ledger.weaknesses import coordinates, criterion_text
from sgpo.project.config.schema import UNITS
from sgpo.project.secrets import Secrets
from sgpo.reporting.marks import mark
from sgpo.text import counted, figure, listed, printable, score, share, shorten, signed


def render(secrets: Secrets, /, **parts: object) -> str:
    def finalize(value: object) -> object:
        # Markup comes from a macro, whose own values have been through here.
        return printable(secrets.hide(value)) if isinstance(value, str) and not isinstance(value, Markup) else value

    def backticked(text: str) -> list[str]:
        """Prose and code by turns."""
        return re.split(r"`([^`\n]+)`", secrets.hide(text))

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sgpo.reporting"),
        autoescape=True,
        finalize=finalize,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = (counted, duration, listed, score, signed, spending, backticked, moment, percent)
    describers = (coordinates, criterion_text, made_by, figure, share, shorten, amount, figure_of)
    environment.filters |= {function.__name__: function for function in (*filters, *describers)}
    functions = (mark, verdict_words, change_of, usage_change, usage_table, migration_table)
    environment.globals |= {function.__name__: function for function in functions} | {"UNITS": UNITS}
    style = (files("sgpo.reporting") / "templates" / "style.css").read_text(encoding="utf-8")
    style_hash = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    return environment.get_template("page.html.j2").render(parts, style=Markup(style), style_hash=style_hash)


def moment(time: str) -> str:
    return datetime.fromisoformat(time).strftime("%Y-%m-%d %H:%M %Z")


def percent(share: float) -> str:
    """A share as an SVG length. Drawings placed by these fit any width, and their text keeps its size."""
    return f"{round(100 * share, 2):g}%"
