#!/usr/bin/env bash
# Draws the timeline of the manual from docs/records.
# Usage: draw_docs.sh MEMSTRAT
set -euo pipefail
docs=$(dirname "$0")/../docs
charts=$(mktemp -d)
trap 'rm -rf "$charts"' EXIT

"$1" report "$docs/records/tutorial.json" --svg "$charts" >/dev/null
cp "$charts/timeline.svg" "$docs/overlap.svg"
