#!/usr/bin/env python3
"""Checks that every include points down the layers of docs/architecture.md."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def read_layers() -> dict[str, int]:
    """Each folder's height, from the first table of the page. Folders in one row are peers."""
    page = (ROOT / "docs" / "architecture.md").read_text()
    rows = [
        re.findall(r"`(\w+)/`", line.split("|")[1])
        for line in page.splitlines()
        if line.startswith("| `")
    ]
    return {folder: -depth for depth, folders in enumerate(rows) for folder in folders}


def main() -> int:
    layers = read_layers()
    layers["memstrat"] = min(layers.values())
    problems = []
    for path in sorted([*ROOT.glob("src/**/*"), *ROOT.glob("python/core/*")]):
        if path.suffix not in (".c", ".h", ".cu"):
            continue
        parts = path.relative_to(ROOT).parts
        own = parts[1] if parts[0] == "src" else parts[0]
        for folder in re.findall(r'#include "(\w+)/', path.read_text()):
            if own not in layers or folder not in layers:
                problems.append(f"{path}: {own}/ or {folder}/ is in no layer")
            elif layers[folder] > layers[own]:
                problems.append(f"{path} includes from {folder}/, which is above it")
    print(*problems, sep="\n", end="\n" if problems else "", file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
