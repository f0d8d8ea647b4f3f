"""One HTML file that needs nothing else: text, data, styles and the Vega runtime."""

import html
import os
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from gpuimb import __version__
from gpuimb.caches import cache_folder
from gpuimb.files import replacing
from gpuimb.report.colours import PALETTE

_TEMPLATES = Path(__file__).with_name("templates")


def _vega_runtime(kept_in: Path) -> str:
    """Bundling takes a second, so the result is kept in a folder, if that can be written."""
    kept = kept_in / f"vega-{version('vl-convert-python')}.js"
    with suppress(OSError):
        return kept.read_text(encoding="utf-8")
    import vl_convert

    bundle = vl_convert.javascript_bundle()  # type: ignore[call-arg]  # Its stub lacks the defaults.
    with suppress(OSError):
        write_page(bundle, kept)
    return bundle


@cache
def prepare_page() -> Future[str]:
    """Start to load the Vega runtime on a thread of its own, so that it is there when a page needs it."""
    pool = ThreadPoolExecutor(1)
    bundle = pool.submit(_vega_runtime, cache_folder())
    pool.shutdown(wait=False)
    return bundle


@cache
def _environment() -> jinja2.Environment:
    loader = jinja2.FileSystemLoader(_TEMPLATES)
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.globals.update(
        version=__version__,
        palette=PALETTE,
        inline=lambda name: Markup((_TEMPLATES / name).read_text(encoding="utf-8")),
        vega=lambda: Markup(prepare_page().result()),
    )
    return environment


def render(template: str, **context: Any) -> str:
    """Fill a template. All text in `context` is escaped."""
    return _environment().get_template(template).render(context)


def write_page(page: str, path: str | os.PathLike[str]) -> None:
    """Write a page, whole or not at all."""
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8")


def notebook_frame(page: str) -> str:
    """A page as notebook output. The frame keeps its styles and scripts apart from the notebook's."""
    style = "width:100%;height:860px;border:1px solid #d9dee5;border-radius:8px"
    allowed = "allow-scripts allow-downloads"
    return f'<iframe title="gpuimb" sandbox="{allowed}" style="{style}" srcdoc="{html.escape(page)}"></iframe>'
