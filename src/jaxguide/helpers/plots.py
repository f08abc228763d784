"""One look for every figure in the book."""

from __future__ import annotations

import base64
import io
from collections.abc import Iterable
from typing import TYPE_CHECKING

from jaxguide.helpers.timing import Timing, format_seconds

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's palette, which readers with colour blindness can tell apart.
_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555"]
_DPI = 144


def use_style() -> None:
    """Set Matplotlib's defaults. Figures get a white ground, for dark themes too."""
    import matplotlib.pyplot as plt
    from cycler import cycler

    plt.switch_backend(plt.get_backend())  # Jupyter's backend resets some defaults
    plt.style.use(
        {
            "figure.figsize": (7, 3.4),
            "figure.facecolor": "white",
            "figure.constrained_layout.use": True,
            "axes.prop_cycle": cycler(color=_COLOURS),
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.grid": True,
            "axes.axisbelow": True,
            "axes.titlesize": 11,
            "grid.color": "#E6E6E6",
            "font.size": 10,
            "legend.frameon": False,
            "lines.linewidth": 1.8,
            "image.cmap": "cividis",
        }
    )


def show_plot(alt: str) -> None:
    """Like `plt.show()`, with a description for readers who cannot see the figure."""
    import matplotlib.pyplot as plt
    from IPython.display import display

    figure = plt.gcf()
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=_DPI, facecolor="white")
    plt.close(figure)
    # Not `Image`, which takes no description in the IPython that Colab has.
    data = {"image/png": base64.b64encode(png.getvalue()).decode(), "text/plain": alt}
    shown = {"width": round(figure.get_figwidth() * 96), "alt": alt}
    display(data, metadata={"image/png": shown}, raw=True)


def plot_timings(timings: Iterable[Timing], ax: Axes | None = None) -> Axes:
    """Draw a bar for each median, with a whisker from fastest to slowest sample."""
    import matplotlib.pyplot as plt
    from matplotlib.ticker import FuncFormatter

    rows = list(timings)
    if not rows:
        raise ValueError("There are no timings to plot.")
    if ax is None:
        _, ax = plt.subplots(figsize=(7, 0.9 + 0.4 * len(rows)))
    for y, row in enumerate(rows):
        low, high = row.spread
        whisker = [[row.median - low], [high - row.median]]
        ax.barh(y, row.median, xerr=whisker, height=0.6, color=_COLOURS[0], capsize=3)
        ax.text(high, y, f"  {format_seconds(row.median)}", va="center")
    ax.set_yticks(range(len(rows)), [f"{r.label} ({r.device})" for r in rows])
    ax.set_xlim(0, 1.2 * max(row.spread[1] for row in rows))
    ax.xaxis.set_major_formatter(
        FuncFormatter(lambda seconds, _: format_seconds(seconds) if seconds else "0")
    )
    ax.locator_params(axis="x", nbins=5)
    ax.set_xlabel("median time per call (shorter is better)")
    ax.invert_yaxis()
    ax.grid(axis="y", visible=False)
    return ax
