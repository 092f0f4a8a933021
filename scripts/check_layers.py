#!/usr/bin/env python3
"""Checks that every include points down the layers of docs/architecture.md.

It also checks that no files of one folder need each other.
"""

import re
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DEFINITION = re.compile(r"^(?!static)\w[\w *]*?(\w+)\([^;{]*\) \{", re.MULTILINE)


def read_layers() -> dict[str, int]:
    """Each folder's height, from the first table of the page. Folders in one row are peers."""
    page = (ROOT / "docs" / "architecture.md").read_text()
    rows = [
        re.findall(r"`(\w+)/`", line.split("|")[1])
        for line in page.splitlines()
        if line.startswith("| `")
    ]
    return {folder: -depth for depth, folders in enumerate(rows) for folder in folders}


def find_cycle(folder: Path) -> list[str]:
    """x.c and x.h count as one, which needs what defines its calls and what it includes.

    A file does not need the header whose functions it helps to define.
    """
    texts = {path: path.read_text() for path in sorted(folder.glob("*.[ch]"))}
    named = {path: set(re.findall(r"(?<![.>])\b(\w+)\(", text)) for path, text in texts.items()}
    defined = {path: set(DEFINITION.findall(text)) - {"main"} for path, text in texts.items()}
    graph: TopologicalSorter[str] = TopologicalSorter()
    for path, text in texts.items():
        for other in texts:
            includes = f'#include "{folder.name}/{other.name}"' in text
            calls = path.suffix == ".c" and named[path] & defined[other]
            if path.stem != other.stem and (
                calls or (includes and not defined[path] & named[other])
            ):
                graph.add(path.stem, other.stem)
    try:
        graph.prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return []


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
    for place in sorted(ROOT.glob("src/*/")):
        if cycle := find_cycle(place):
            problems.append(f"{place}: these files need each other: {' -> '.join(cycle)}")
    print(*problems, sep="\n", end="\n" if problems else "", file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
