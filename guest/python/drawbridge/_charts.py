"""Keeps a picture of each matplotlib figure that a script saves or shows, for its report."""

import contextlib
import functools
import io
import os
import struct
import sys
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from . import _ahead

# message.go has the first two too, and the host holds the guest to them.
_MAX_CHARTS = 6
_MAX_BYTES = 1 << 20
_MAX_PIXELS = 1600  # on a side


@dataclass
class _Chart:
    figure: "weakref.ref[Any]"
    name: str
    png: bytes


_pyplot: Any = None
_save: Callable[..., Any]
_charts: list[_Chart] = []


def _fits(png: bytes) -> bool:
    is_png = png.startswith(b"\x89PNG") and len(png) > 24
    return (
        is_png and len(png) <= _MAX_BYTES and max(struct.unpack(">II", png[16:24])) <= _MAX_PIXELS
    )


def _render(figure: Any) -> bytes:
    dots_per_inch = min(figure.dpi, _MAX_PIXELS / max(figure.get_size_inches()))
    while True:
        file = io.BytesIO()
        _save(figure, file, format="png", dpi=dots_per_inch, bbox_inches="tight")
        if _fits(file.getvalue()):
            return file.getvalue()
        dots_per_inch *= 0.7


def _keep(figure: Any, name: str = "", saved: bytes = b"") -> None:
    """A name stands for its latest picture, and a figure that has been saved is not shown too."""
    if _ahead.active:  # nobody sees a look-ahead's report
        return
    if not name and any(chart.figure() is figure and chart.name for chart in _charts):
        return
    _charts[:] = [
        chart
        for chart in _charts
        if chart.name != name or (not name and chart.figure() is not figure)
    ]
    if len(_charts) == _MAX_CHARTS:
        print(f"A report has {_MAX_CHARTS} charts at most, so one is left out.", file=sys.stderr)
        return
    png = saved if _fits(saved) else _render(figure)
    if all(chart.png != png for chart in _charts):
        _charts.append(_Chart(weakref.ref(figure), name, png))


def _keep_saved(figure: Any, target: Any) -> None:
    if not isinstance(target, str | os.PathLike):
        _keep(figure, saved=target.getvalue() if type(target) is io.BytesIO else b"")
        return
    saved = b""
    with contextlib.suppress(OSError), open(target, "rb") as file:  # it may have got a suffix
        saved = file.read(_MAX_BYTES + 1)
    _keep(figure, os.path.basename(target), saved)


def _show_all(*_args: object, **_options: object) -> None:
    for number in _pyplot.get_fignums():
        _keep(_pyplot.figure(number))
    _pyplot.close("all")


def install(pyplot: Any) -> None:
    global _pyplot, _save
    _pyplot, _save = pyplot, pyplot.Figure.savefig

    @functools.wraps(_save)
    def savefig(figure: Any, fname: Any, **options: Any) -> None:
        _save(figure, fname, **options)
        _keep_saved(figure, fname)

    pyplot.Figure.savefig = savefig
    pyplot.Figure.show = lambda figure, warn=True: _keep(figure)
    pyplot.show = _show_all


def _figures_of(value: Any, depth: int = 2) -> list[Any]:
    """Returns the figure of each item, or nothing unless all are what plotting functions return."""
    if isinstance(value, sys.modules["matplotlib.artist"].Artist):
        return [figure] if (figure := value.get_figure(root=True)) else []
    if isinstance(value, sys.modules["numpy"].ndarray):
        value = value.flat
    elif not isinstance(value, list | tuple):
        return []
    figures = []
    for item in value:
        of_item = _figures_of(item, depth - 1) if depth else []
        if not of_item:
            return []
        figures += of_item
    return figures


def shown(result: Any) -> Any:
    """Keeps a script's result if that is a figure or parts of one, and then returns None."""
    if _pyplot is None or not (figures := _figures_of(result)):
        return result
    for figure in dict.fromkeys(figures):
        _keep(figure)
    return None


def take() -> list[list[Any]] | None:
    """Returns the Images of an Exit in message.go, and forgets them."""
    images = [[chart.name, chart.png] for chart in _charts]
    _charts.clear()
    return images or None
