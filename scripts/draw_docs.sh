#!/usr/bin/env bash
# Draws the timelines of the manual from docs/records.
# Usage: draw_docs.sh MEMSTRAT
set -euo pipefail
docs=$(dirname "$0")/../docs
charts=$(mktemp -d)
trap 'rm -rf "$charts"' EXIT

for pair in timeline:timeline tutorial:overlap; do
    "$1" report "$docs/records/${pair%:*}.json" --svg "$charts" >/dev/null
    cp "$charts/timeline.svg" "$docs/${pair#*:}.svg"
done
