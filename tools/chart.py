"""Draws time to result against the number of launches, from the JSON of a full `ptxlab bench quick` on a GPU.

usage: python3 tools/chart.py FIGURES.json CHART.svg
"""

import json
import math
import re
import sys
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

WIDTH, HEIGHT = 760, 420
LEFT, RIGHT, TOP, BOTTOM = 75, 725, 65, 370
DECADES_OF_LAUNCHES = 5
TIMES = {-3: "1 ms", -2: "10 ms", -1: "0.1 s", 0: "1 s", 1: "10 s", 2: "100 s", 3: "1,000 s", 4: "10,000 s"}
# Columns: name, colour, figure of the first result, figure of the run time.
RIVALS = [
    ("driver's JIT", "#d55e00", "jit_first_result_s", "run_s"),
    ("ptxas -O0", "#cc79a7", "o0_first_result_s", "o0_run_s"),
    ("ptxas -Ofc max", "#e69f00", "ofc_first_result_s", "ofc_run_s"),
]

Point = tuple[float, float]


@dataclass
class Line:
    name: str
    colour: str
    points: list[Point]  # Launches and seconds.
    measured: int = 0  # How many of the first points are measurements.


def extend(start: Point, run_seconds: float) -> list[Point]:
    """The points from `start` on, where each launch adds the same time."""
    launches, seconds = start
    counts = (10 ** (step / 10) for step in range(10 * DECADES_OF_LAUNCHES + 1))
    return [start] + [(count, seconds + (count - launches) * run_seconds) for count in counts if count > launches]


def read_lines(figures: dict[str, Any]) -> tuple[str, list[Line]]:
    matches = [match for key in figures if (match := re.fullmatch(r"auto\.after_(\d+)_launches_s\.(\w+)", key))]
    if not matches:
        raise KeyError("auto.after_1_launches_s")
    workload = matches[0][2]
    points = sorted((float(match[1]), float(figures[match[0]])) for match in matches)
    before, last = [(0.0, 0.0), *points][-2:]
    tail = extend(last, (last[1] - before[1]) / (last[0] - before[0]))
    lines = [Line("ptxlab", "#0072b2", points + tail[1:], len(points))]
    for name, colour, first, run in RIVALS:
        start = (1.0, figures[f"native.{first}.{workload}"])
        lines.append(Line(name, colour, extend(start, figures[f"native.{run}.{workload}"])))
    return workload, lines


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(words)}</text>'


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


def draw(figures: dict[str, Any]) -> str:
    workload, lines = read_lines(figures)
    times = [seconds for line in lines for _, seconds in line.points]
    low, high = math.floor(math.log10(min(times))), math.ceil(math.log10(max(times)))

    def place(point: Point) -> Point:
        across, up = math.log10(point[0]) / DECADES_OF_LAUNCHES, (math.log10(point[1]) - low) / (high - low)
        return LEFT + across * (RIGHT - LEFT), BOTTOM - up * (BOTTOM - TOP)

    subject = f"{workload}: {figures[f'suite.statements.{workload}']:,} PTX statements, 1,048,576 threads a launch"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" width="{WIDTH}"'
        ' font-family="sans-serif" font-size="13" fill="#333">',
        f'<rect width="{WIDTH}" height="{HEIGHT}" rx="6" fill="#fff"/>',
        text(LEFT, 28, "Time from PTX text to the end of the last launch", 'font-size="17" font-weight="bold"'),
        text(LEFT, 48, f"{subject}, {figures['gpu']}"),
        text((LEFT + RIGHT) / 2, HEIGHT - 10, "launches", 'text-anchor="middle"'),
        text(
            WIDTH - 10,
            HEIGHT - 10,
            "Dots are measured; lines follow from run times.",
            'text-anchor="end" font-size="11"',
        ),
    ]
    for decade in range(low, high + 1):
        _, y = place((1, 10.0**decade))
        parts.append(f'<path d="M{LEFT} {y:.1f}H{RIGHT}" stroke="#e5e5e5"/>')
        parts.append(text(LEFT - 8, y + 4, TIMES.get(decade, f"1e{decade} s"), 'text-anchor="end"'))
    for decade in range(DECADES_OF_LAUNCHES + 1):
        x, _ = place((10**decade, 1))
        parts.append(f'<path d="M{x:.1f} {TOP}V{BOTTOM}" stroke="#e5e5e5"/>')
        parts.append(text(x, BOTTOM + 18, f"{10**decade:,}", 'text-anchor="middle"'))
    for row, line in reversed(list(enumerate(lines))):
        places = [place(point) for point in line.points]
        stroke = f'fill="none" stroke="{line.colour}" stroke-width="{3 if line.measured else 2}"'
        parts.append(f'<path d="M{" ".join(f"{x:.1f},{y:.1f}" for x, y in places)}" {stroke}/>')
        for x, y in places[: line.measured]:
            parts.append(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3.5" fill="{line.colour}"/>')
        y = BOTTOM - 78 + 20 * row
        parts.append(f'<path d="M{RIGHT - 275} {y - 4}h24" {stroke}/>')
        parts.append(text(RIGHT - 243, y, f"{line.name}: first in {duration(line.points[0][1])}"))
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        Path(sys.argv[2]).write_text(draw(json.loads(Path(sys.argv[1]).read_bytes())), encoding="utf-8")
    except KeyError as key:
        sys.exit(f"{sys.argv[1]}: there is no figure {key}; run `ptxlab bench quick --json` on a GPU")
    except (OSError, ValueError) as error:
        sys.exit(f"{sys.argv[1]}: {error}")


if __name__ == "__main__":
    main()
