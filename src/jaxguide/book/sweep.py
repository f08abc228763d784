"""Take out of the site what an earlier build made, and the book no longer has.

_build/made-html.json lists the files that builds wrote. No other file is removed.
"""

import json
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.environment import BuildEnvironment

from jaxguide.helpers.files import write_record

_SPHINX_ONLY = ("_sources", "_images", "_downloads", "pagefind")
_WRITTEN_EVERY_TIME = (".whl", ".svg", ".py")  # by downloads.py


def _files(folder: Path) -> set[str]:
    return {p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file()}


def _page_of(source: str) -> str:
    """The page that a file in _sources belongs to."""
    return source.removesuffix(".txt").rpartition(".")[0]


class Sweeper:
    """What one build knows about the files in its site."""

    def __init__(self, app: Sphinx) -> None:
        self.site = Path(app.outdir)
        self.record = self.site.with_name(f"made-{self.site.name}.json")
        self.static = _files(Path(app.srcdir, "_static"))
        self.began = time.time() - 2  # some file systems round dates down
        self.generated: set[str] = set()
        present = _files(self.site)
        try:
            last = json.loads(self.record.read_bytes())
        except (OSError, ValueError):  # release 0.2 kept no list
            made = {name for name in present if name.split("/")[0] in _SPHINX_ONLY}
            made |= {
                f"{_page_of(name)}.html" for name in _files(self.site / "_sources")
            }
            last = {"made": made, "static": []}
        if "others" in last:  # that build was stopped
            last["made"] = present - set(last["others"])
        self.others = present - set(last["made"])
        # Before Sphinx copies them, since the theme may have a file of the same name.
        for name in set(last["static"]) - self.static:
            self.remove(f"_static/{name}")
        self.save(others=sorted(self.others))

    def save(self, **fields: list[str]) -> None:
        write_record(self.record, 1, static=sorted(self.static), **fields)

    def remove(self, name: str) -> None:
        if name not in self.others:
            (self.site / name).unlink(missing_ok=True)
            with suppress(OSError):  # a folder's name may be private too
                for folder in Path(name).parents[:-1]:
                    (self.site / folder).rmdir()

    def clear(self, folder: str) -> None:
        for name in _files(self.site / folder):
            self.remove(f"{folder}/{name}")

    def is_fresh(self, name: str) -> bool:
        return (self.site / name).stat().st_mtime >= self.began

    def is_current(self, name: str, env: BuildEnvironment) -> bool:
        top, _, rest = name.partition("/")
        if top == "_sources":
            return _page_of(rest) in env.found_docs
        if top in ("_images", "_downloads"):
            used = env.images if top == "_images" else env.dlfiles
            return rest in {copied_as for _, copied_as in used.values()}
        if top in ("_static", "pagefind"):
            return True
        if name.endswith(".html"):
            return name.removesuffix(".html") in env.found_docs | self.generated
        return not name.endswith(_WRITTEN_EVERY_TIME) or self.is_fresh(name)

    def note_page(self, app: Sphinx, page: str, *_: Any) -> None:
        self.generated.add(page)

    def sweep(self, app: Sphinx, error: Exception | None) -> None:
        if error or app.builder.name != "html":
            return
        if self.generated:  # otherwise Sphinx found nothing to write
            self.generated.add("index")  # it may only lead to the first page
            for name in _files(self.site):
                if not self.is_current(name, app.env):
                    self.remove(name)
        for folder in ("lessons", "jupyter_execute", ".doctrees"):
            for name in _files(self.site.parent / folder):
                page, _, ending = name.rpartition(".")
                if ending in ("ipynb", "doctree") and page not in app.env.found_docs:
                    (self.site.parent / folder / name).unlink()
        self.save(made=sorted(_files(self.site) - self.others))


def _rewrite_for_new_titles(app: Sphinx, env: BuildEnvironment) -> list[str]:
    """Every page's sidebar names every other page, so all change when one name does."""
    titles = {name: title.astext() for name, title in env.titles.items()}
    before, vars(env)["jaxguide_titles"] = getattr(env, "jaxguide_titles", {}), titles
    return [] if titles == before else sorted(env.found_docs)


def _forget_words(app: Sphinx, *_: Any) -> list[Any]:
    """Sphinx's search index keeps a word after the last page that had it has gone."""
    if indexer := getattr(app.builder, "indexer", None):
        for pages_with in (indexer._mapping, indexer._title_mapping):
            for word in [word for word, pages in pages_with.items() if not pages]:
                del pages_with[word]
    return []


def _start(app: Sphinx, config: Config) -> None:
    vars(app)["jaxguide_sweeper"] = sweeper = Sweeper(app)
    app.connect("html-page-context", sweeper.note_page)
    app.connect("build-finished", sweeper.sweep, priority=800)  # after all that writes


def setup(app: Sphinx) -> dict[str, Any]:
    app.connect("config-inited", _start, priority=600)  # once it is this build's turn
    app.connect("html-collect-pages", _forget_words)  # just before the index is saved
    app.connect("env-updated", _rewrite_for_new_titles)
    return {"parallel_read_safe": False}
