#!/usr/bin/env bash
# Sets up, fine-tunes a model on the bundled sample, and prints what it writes.
#
#   launch/quickstart.sh [etrica | shgn]
set -euo pipefail
cd "$(dirname "$0")/.."

case "${1:-etrica}" in
  etrica) package=etrica_jax config=roc options=(--one-sentence-per-event --greedy) ;;
  shgn) package=shgn_jax config=shgn_roc options=(--drop-ending) ;;
  *) echo "usage: launch/quickstart.sh [etrica | shgn]" >&2; exit 2 ;;
esac

launch/setup.sh
run=runs/$config-demo
.venv/bin/python -m "$package.train" --config "configs/$config.py:demo" --workdir "$run" >&2

head -n 6 common/bundled/sample/test.tsv > "$run/unseen.tsv"
.venv/bin/python -m "$package.generate" --model "$run" --input "$run/unseen.tsv" \
  --output "$run/written.txt" "${options[@]}"

[ "$package" = etrica_jax ] && given=1 || given=1-4
cut -f "$given" "$run/unseen.tsv" | tr '\t' ' ' | paste - "$run/written.txt" |
  awk -F '\t' '{ printf "\nGiven:   %s\nWritten: %s\n", $1, $2 }'
printf '\nTry your own: .venv/bin/python -m %s.generate --model %s --help\n' "$package" "$run" >&2
