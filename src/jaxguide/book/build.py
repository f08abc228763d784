"""`jaxguide build`: run the lessons and write the site."""

import argparse
import sys
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path

from jaxguide.book import BookError

_NEEDS = "jupyter_book sphinx-mathjax-offline pagefind ipykernel psutil filelock jax"


def build(root: Path, rerun: bool = False) -> Path:
    """Build the book in `root`, and return the folder of the site."""
    if missing := [module for module in _NEEDS.split() if find_spec(module) is None]:
        raise BookError(
            f"Building needs the `book` extra (missing: {', '.join(missing)}).\n"
            'Install it from where you got this package: pip install ".[book]" in a '
            'clone, pip install "FILE.whl[book]", or '
            'pip install "jax-field-guide[book] @ git+URL".'
        )
    if not all((root / name).is_file() for name in ("_config.yml", "_toc.yml")):
        raise BookError(
            f"{root} is not a copy of the book: it lacks _config.yml or _toc.yml. "
            "Make one with `jaxguide new DIR`."
        )
    from jaxguide.book.contents import read_settings
    from jaxguide.book.lock import take_turn
    from jaxguide.book.pages import prepare_pages

    read_settings(root, "_config.yml")
    lock = take_turn(root)
    try:
        prepare_pages(root, rerun)
        return _write_site(root, rerun)
    finally:
        lock.release(force=True)


def _write_site(root: Path, rerun: bool) -> Path:
    from jupyter_book.sphinx import build_sphinx

    output = root / "_build"
    # After an interrupted run Sphinx's saved state may be damaged, and after a failed
    # one it would not repeat its warnings. Either way the pages are written afresh.
    unfinished = output / "unfinished"
    afresh = rerun or unfinished.exists()
    unfinished.touch()
    print("Writing the pages.", flush=True)
    problem = build_sphinx(
        root,
        output / "html",
        noconfig=True,
        path_config=str(root / "_config.yml"),
        confoverrides={
            "external_toc_path": (root / "_toc.yml").as_posix(),
            "latex_individualpages": False,  # build_sphinx requires the key
        },
        freshenv=afresh,
        force_all=afresh,
        warningiserror=True,
        keep_going=True,
        quiet=True,
    )
    if isinstance(problem, KeyboardInterrupt):
        raise problem
    if problem:
        raise BookError("Sphinx reported the problems above. Warnings are errors.")
    unfinished.unlink()
    return output / "html"


def serve(site: Path) -> None:
    """Serve the site to this machine only, until Ctrl-C."""
    handler = partial(SimpleHTTPRequestHandler, directory=str(site))
    try:
        server = ThreadingHTTPServer(("127.0.0.1", 8000), handler)
    except OSError:
        server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    with server, suppress(KeyboardInterrupt):
        address = f"http://127.0.0.1:{server.server_port}/"
        print(f"Serving the book at {address} (Ctrl-C stops it).", flush=True)
        server.serve_forever()


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="jaxguide build", description="Run the lessons and write _build/html."
    )
    parser.add_argument("folder", metavar="DIR", nargs="?", type=Path, default=Path())
    parser.add_argument("--serve", action="store_true", help="then serve it locally")
    parser.add_argument(
        "--rerun", action="store_true", help="run every notebook, changed or not"
    )
    args = parser.parse_args(argv)
    # JupyterLab brings this grammar of web addresses, and nbformat's validator then
    # loads it without using it. That takes over a second.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    site = build(args.folder.resolve(), args.rerun)
    print(f"The book is ready. Open {(site / 'index.html').as_uri()}")
    if args.serve:
        serve(site)
    else:
        print("Its full search needs a server, which --serve starts.")
    return 0
