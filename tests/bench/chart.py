"""An SVG bar chart of ratios."""
from typing import Sequence
from xml.sax.saxutils import escape

from tests.bench.results import times
from tests.bench.table import Line

WIDTH, LEFT, RIGHT, TOP, ROW_HEIGHT = 760, 200, 60, 62, 18
LONGEST = 10  # A bar is cut off here, and its label tells the rest.
INK, GRID, AHEAD, BEHIND = "#24292f", "#d8dee4", "#2f6fb0", "#c8501e"


def x_of(ratio: float) -> float:
    return round(LEFT + min(ratio, LONGEST) / LONGEST * (WIDTH - LEFT - RIGHT), 1)


def text(x: float, y: float, words: str, anchor: str = "start", size: int = 12) -> str:
    return (f'<text x="{x}" y="{y}" text-anchor="{anchor}" font-size="{size}" fill="{INK}">'
            f'{escape(words)}</text>')


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def bar(y: float, line: Line, target: float | None) -> list[str]:
    ratio = line.ratio or 0
    return [text(LEFT - 8, y + 13, line.name, "end"),
            box(LEFT, y + 3, x_of(ratio) - LEFT, 12, BEHIND if line.is_short else AHEAD),
            *([box(x_of(target) - 1, y + 1, 2, 16, INK)] if target else []),
            text(x_of(max(ratio, target or 0)) + 6, y + 13, times(ratio))]


def draw(bars: Sequence[tuple[Line, float | None]]) -> str:
    """Each bar is a line and its target."""
    bottom = TOP + ROW_HEIGHT * len(bars)
    parts = [box(0, 0, WIDTH, bottom + 30, "white"),
             text(16, 26, "How many times better cairn is than the better of Redis and Valkey",
                  size=16),
             box(16, 38, 12, 12, AHEAD), text(34, 48, "meets its target"),
             box(156, 38, 12, 12, BEHIND), text(174, 48, "short of it"),
             box(266, 36, 2, 16, INK), text(274, 48, "target")]
    for ratio in range(1, LONGEST + 1):
        parts += [box(x_of(ratio), TOP, 1, bottom - TOP + 4, GRID),
                  text(x_of(ratio), bottom + 18, f"{ratio}x" if ratio > 1 else "equal", "middle")]
    for i, (line, target) in enumerate(bars):
        parts += bar(TOP + ROW_HEIGHT * i, line, target)
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" '
                      f'height="{bottom + 30}" font-family="sans-serif">', *parts, "</svg>\n"])
