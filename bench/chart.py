#!/usr/bin/env python3
"""Draws the CPU ratios of a run's --json file as an SVG bar chart, on standard output."""

import json
import math
import sys
from html import escape
from pathlib import Path

LABEL_WIDTH, BARS_WIDTH, ROW_HEIGHT, TOP = 230, 470, 18, 44
TICKS = (1, 2, 3, 5, 10, 20, 40)


def x_of(ratio: float) -> float:
    """On a logarithmic scale that starts at a half, so that a loss shows as a bar that ends before the first line."""
    return LABEL_WIDTH + BARS_WIDTH * math.log(max(ratio, 0.5) / 0.5) / math.log(TICKS[-1] / 0.5)


def chart(rows: list[tuple[str, float]]) -> str:
    width, height = LABEL_WIDTH + BARS_WIDTH + 50, TOP + ROW_HEIGHT * len(rows) + 10
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{LABEL_WIDTH}" y="16" font-weight="bold">CPU time: OpenSearch divided by Skerry</text>',
    ]
    for tick in TICKS:
        x, colour = x_of(tick), "#555" if tick in (1, 3) else "#ddd"
        parts.append(f'<path d="M{x:.0f} {TOP - 4}V{height - 8}" stroke="{colour}"/>')
        parts.append(f'<text x="{x:.0f}" y="{TOP - 9}" text-anchor="middle">{tick}x</text>')
    for number, (label, ratio) in enumerate(rows):
        y, end = TOP + number * ROW_HEIGHT, x_of(ratio)
        parts.append(f'<text x="{LABEL_WIDTH - 8}" y="{y + 11}" text-anchor="end">{escape(label)}</text>')
        parts.append(f'<rect x="{LABEL_WIDTH}" y="{y}" width="{end - LABEL_WIDTH:.0f}" height="14" fill="#22708c"/>')
        parts.append(f'<text x="{end - 4:.0f}" y="{y + 11}" text-anchor="end" fill="white">{ratio:.1f}</text>')
    return "\n".join([*parts, "</svg>"])


if __name__ == "__main__":
    measured = [row for row in json.loads(Path(sys.argv[1]).read_text()) if row["kind"].endswith("-cpu")]
    measured.sort(key=lambda row: (row["kind"], -row["ratio"]))
    print(chart([(f"{row['kind'].removesuffix('-cpu')} {row['name']}", row["ratio"]) for row in measured]))
