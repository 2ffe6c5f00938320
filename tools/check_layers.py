"""Checks that each folder of src/ includes only those below it in docs/architecture.md's table of layers."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def depths() -> dict[str, int]:
    table = (ROOT / "docs/architecture.md").read_text().split("## Layers")[1].split("\n## ")[0]
    rows = re.findall(r"^\| (`.*?) \|", table, re.M)
    return {folder: depth for depth, row in enumerate(rows) for folder in re.findall(r"`(\w+)`", row)}


def problems() -> Iterator[str]:
    depth = depths()
    for folder in sorted(path for path in (ROOT / "src").iterdir() if path.is_dir()):
        if folder.name not in depth:
            yield f"src/{folder.name} is not in the table of layers"
            continue
        for path in sorted(folder.rglob("*.[ch]")):
            for other in set(re.findall(r'#include "(\w+)/', path.read_text())) & depth.keys() - {folder.name}:
                if depth[other] <= depth[folder.name]:
                    yield f"{path.relative_to(ROOT)} includes {other}, which is not below {folder.name}"


if __name__ == "__main__":
    sys.exit("\n".join(problems()) or 0)
