"""One markdown template gives a page and its self-contained HTML twin."""

import base64
import math
import re
from collections.abc import Iterable, Mapping
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markdown_it import MarkdownIt

from jsdmcheck import __version__
from jsdmcheck.model.estimands import ESTIMANDS
from jsdmcheck.progress import printable

MOST_ROWS = 50  # of one class in a page; the CSV files hold all
UNDEFINED = "n/a"


class Markdown(str):
    """Our own markup. Any other text in a template is escaped, so users' names stay text."""


def escape(value: object) -> str:
    if isinstance(value, Markdown):
        return value
    text = re.sub(r"([\\`*\[\]<>|~&$#])", r"\\\1", printable(str(value)).replace("\n", " "))
    # Between letters an underscore is not emphasis, and names are easier to read left alone.
    return re.sub(r"(?<=[^\W_])(_+)(?=[^\W_])|_", lambda match: match[1] or r"\_", text)


def number(value: float | None, places: int = 2, signed: bool = False) -> str:
    if value is None or math.isnan(value):
        return UNDEFINED
    return f"{value:{'+' if signed else ''}z,.{places}f}"


def percent(value: float | None, places: int = 0) -> str:
    return UNDEFINED if value is None or math.isnan(value) else f"{100 * value:z.{places}f}%"


def significant(value: float) -> str:
    """Three significant digits, without an exponent for ordinary sizes."""
    return f"{float(f'{value:.3g}'):z,.10g}"


def p_value(value: float) -> str:
    return UNDEFINED if math.isnan(value) else f"{value:.2g}" if value >= 1e-15 else "under 1e-15"


def with_error(value: float, error: float, places: int = 3) -> str:
    return UNDEFINED if math.isnan(value) else f"{number(value, places)} ± {number(error, places)}"


def plural(count: int, noun: str, nouns: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"


def series(items: Iterable[object]) -> str:
    *first, last = [str(item) for item in items] or ["none"]
    return f"{', '.join(first)} and {last}" if first else last


def code_block(command: str) -> Markdown:
    return Markdown("    " + printable(command).replace("\n", " "))


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("jsdmcheck.report"),
        undefined=StrictUndefined,
        finalize=escape,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    filters = (number, percent, significant, p_value, with_error, plural, series, code_block)
    environment.filters.update({function.__name__: function for function in filters})
    environment.filters["markdown"] = Markdown
    environment.globals.update(estimands=ESTIMANDS, version=__version__, most_rows=MOST_ROWS)
    return environment


def render(
    template: str, stem: str, images: Mapping[str, bytes], linked: bool = False, **context: object
) -> dict[str, bytes]:
    """`linked` says that the PNG images are also in figures/, where the markdown can show them."""

    def markdown(shown: bool) -> str:
        def figure(name: str, caption: str) -> Markdown:
            link = f"![{escape(caption)}](figures/{name}.png)\n\n*{escape(caption)}*"
            return Markdown(link if shown and name in images else "")

        text = _templates().get_template(template).render(figure=figure, **context)
        return re.sub(r"\n{3,}", "\n\n", text).strip() + "\n"

    return {f"{stem}.md": markdown(linked).encode(), f"{stem}.html": _html(markdown(True), images)}


def _html(markdown: str, images: Mapping[str, bytes]) -> bytes:
    body = MarkdownIt("js-default").render(markdown)  # This preset escapes raw HTML.
    for name, png in images.items():
        data = base64.b64encode(png).decode()
        body = body.replace(f'src="figures/{name}.png"', f'src="data:image/png;base64,{data}"')
    title = body.partition("</h1>")[0].removeprefix("<h1>")
    page = _templates().get_template("page.html")
    return page.render(title=Markdown(title), body=Markdown(body)).encode()
