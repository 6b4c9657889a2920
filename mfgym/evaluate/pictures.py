"""Plots and contact sheets, as PNG."""

from io import BytesIO

import numpy as np
from matplotlib.figure import Figure
from PIL import Image, ImageDraw

from mfgym.evaluate.results import Picture

type Curves = dict[str, tuple[np.ndarray, np.ndarray]]
"""By name, the x and y of a line."""

_TILE, _MARGIN, _HEADER = 192, 170, 22


def plots(caption: str, x: str, panels: dict[str, Curves], log: bool = False) -> Picture:
    """One panel for each y axis. A name keeps its colour in all of them."""
    figure = Figure((4.2 * len(panels) + 2.2, 3.2), layout="constrained")
    names = list(dict.fromkeys(name for curves in panels.values() for name in curves))
    lines = {}
    for i, (title, curves) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(1, len(panels), i, xlabel=x, ylabel=title)
        axes.set_yscale("log" if log else "linear")
        axes.grid(alpha=0.3)
        for name, (xs, ys) in curves.items():
            n = names.index(name)
            style = {"linestyle": "-" if n < 10 else "--", "marker": "o" if len(xs) < 12 else ""}
            [lines[name]] = axes.plot(xs, ys, color=f"C{n}", **style)  # type: ignore[arg-type]
    figure.legend(lines.values(), lines, loc="outside right center", frameon=False, fontsize=8)
    figure.savefig(file := BytesIO(), format="png", dpi=100)
    return Picture(caption, file.getvalue())


def contact_sheet(caption: str, columns: list[str], rows: dict[str, np.ndarray]) -> Picture:
    """Each row holds one uint8 frame for each column."""
    grid = np.vstack([np.hstack(list(frames)) for frames in rows.values()])
    width = grid.shape[1] // len(columns)
    scale, height = max(_TILE // width, 1), len(grid) // len(rows)
    grid = grid.repeat(scale, 0).repeat(scale, 1)
    sheet = Image.fromarray(np.pad(grid, ((_HEADER, 0), (_MARGIN, 0), (0, 0)), constant_values=255))
    pen = ImageDraw.Draw(sheet)
    for i, name in enumerate(columns):
        pen.text(
            (_MARGIN + (i + 0.5) * width * scale, 10), name, "black", anchor="mm", font_size=14
        )
    for i, name in enumerate(rows):
        at = _MARGIN - 8, _HEADER + (i + 0.5) * height * scale
        pen.text(at, name.replace(", ", "\n"), "black", anchor="rm", align="right", font_size=14)
    sheet.save(file := BytesIO(), "png")
    return Picture(caption, file.getvalue())


def spaced(length: int, count: int) -> np.ndarray:
    """Up to `count` evenly spaced indices, with the first and the last."""
    return np.linspace(0, length - 1, min(count, length)).round().astype(int)
