"""The error index's pages and scripts.

They come from the package and not from the book's folder, so that a reader's older
copy gets them too, and so that a new area of the catalogue needs no page of its own.
The pages go in a folder named after the page that holds `<!-- generated: errors -->`.
"""

import json
from collections.abc import Iterator
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

from sphinx import __version__ as sphinx_version
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.search.en import js_porter_stemmer

from jaxguide.book.pages import prepared_pages
from jaxguide.course.outline import lesson_number
from jaxguide.errors.browser import browser_data
from jaxguide.errors.catalogue import FOLDER, Entry, areas
from jaxguide.errors.index import CATALOGUE_SCRIPT, PASTE_BOX, render_area


def _front_page(app: Sphinx) -> str | None:
    pages = prepared_pages(Path(app.srcdir).resolve())
    return next((name for name, text in pages.items() if PASTE_BOX in text), None)


def _lesson_link(app: Sphinx, page: str, entry: Entry) -> tuple[str, str | None]:
    name = f"notebooks/{entry.lesson}"
    number = lesson_number(name)
    if name not in app.env.titles:
        return f"lesson {number}, which is not in this copy of the book", None
    title = app.env.titles[name].astext().removeprefix(number).lstrip(". ")
    return f"lesson {number}, {title}", app.builder.get_relative_uri(page, name)


def _write_catalogue(app: Sphinx, front: str) -> None:
    data, shown = browser_data(), {}
    for area in areas():
        page = app.builder.get_relative_uri(front, f"{front}/{area.name}")
        for e in area.entries:
            label, address = _lesson_link(app, front, e)
            shown[e.id] = dict(title=e.title, cause=e.cause, fix=e.fix, note=e.note)
            shown[e.id] |= dict(
                href=f"{page}#{e.id}", lesson=label, lessonHref=address or ""
            )
    data["entries"] = [entry | shown[entry["id"]] for entry in data["entries"]]
    path = Path(app.outdir, CATALOGUE_SCRIPT)
    path.parent.mkdir(exist_ok=True)
    path.write_text(
        "var jaxguideCatalogue = (() => {\n"
        f"// The stemmer is from Sphinx {sphinx_version}. Copyright the Sphinx team, "
        "under the BSD 2-clause licence.\n"
        f"{js_porter_stemmer}\n"
        f"const data = {json.dumps(data, separators=(',', ':'))};\n"
        "return { data, stem: new Stemmer().stemWord };\n})();\n",
        encoding="utf-8",
    )


def _collect_pages(app: Sphinx) -> Iterator[tuple[str, dict[str, Any], str]]:
    if (front := _front_page(app)) is None:
        return
    _write_catalogue(app, front)
    for area in areas():
        page = f"{front}/{area.name}"
        back = app.builder.get_relative_uri(page, front)
        links = "".join(
            f'<li><a href="#{e.id}">{escape(e.title)}</a></li>' for e in area.entries
        )
        context = {
            "title": escape(area.title),
            "body": render_area(area, back, partial(_lesson_link, app, page)),
            "toc": f'<ul><li><a href="#"></a><ul>{links}</ul></li></ul>',
            "prev": {"link": back, "title": "Error index"},
        }
        yield page, context, "page.html"


def _add_static_folder(app: Sphinx, config: Config) -> None:
    config.html_static_path = [*config.html_static_path, str(FOLDER / "static")]


def _add_assets(app: Sphinx, page: str, *_: Any) -> None:
    front = _front_page(app)
    if page == front:
        app.add_js_file("explain.js")
        app.add_js_file("paste-box.js")
    if front in (page, page.rpartition("/")[0]):
        app.add_css_file("error-index.css")


def setup(app: Sphinx) -> dict[str, Any]:
    app.connect("config-inited", _add_static_folder)
    app.connect("html-collect-pages", _collect_pages)
    app.connect("html-page-context", _add_assets)
    return {"parallel_read_safe": False}
