#!/usr/bin/env bash
# Trains and scores every system and ablation in both papers' tables, with a report for each paper.
# Run it again to resume. On an accelerator, run `launch/setup.sh cuda` or `tpu` first.
#
#   launch/reproduce.sh [BUDGET] [RUN ...] [FLAG ...]
#   launch/reproduce.sh cpu roc:full roc:no_cm --seeds=1,2 --split=val --limit=1000
#
# BUDGET  paper (the default), cpu, demo or tiny
# RUN     a config (roc, shgn_roc or wp) for its ablations and baselines, or CONFIG:VARIANT for one,
#         where `full` is the paper's model. The default is roc and shgn_roc
# FLAG    --config.KEY=VALUE   for train, of the configs that have the key
#         --config.data.glove=FILE   GloVe, which shgn_roc's lstm needs and its word-level
#                              baselines start from; without it, they start from random vectors
#         --seeds=A,B          one run for each (default: 42)
#         --output=FOLDER      for the runs and reports (default: runs/reproduce-BUDGET)
#         --NAME=VALUE         for evaluate, of the models that have the flag, as --split=val
#         --strict-top-p       sample as EtriCA's authors do; it turns SHGN's beams off
#
# A report has every finished run in the folder, and tests the others against `full`.
#
# A run's checkpoints are removed once its model is exported, as all would take over 200 GB.
set -euo pipefail
shopt -s nullglob
root=$(cd "$(dirname "$0")/.." && pwd)
bin=$root/.venv/bin
fail() { echo "error: $*" >&2; exit 2; }

budget=paper seeds=42 output='' asked=() flags=(--baselines)
for argument; do
  case $argument in
    -h | --help) sed -n '2,/^set/s/^# \{0,1\}//p' "$0"; exit ;;
    paper | cpu | demo | tiny) budget=$argument ;;
    roc | shgn_roc | wp | roc:* | shgn_roc:* | wp:*) asked+=("$argument") ;;
    --seeds=*) seeds=${argument#*=} ;;
    --output=*) output=${argument#*=} ;;
    --seed=* | --config.seed=*) fail "give seeds as --seeds=A,B" ;;
    --*=* | --strict-top-p) flags+=("$argument") ;;
    *) fail "$argument is no budget, run or --NAME=VALUE; see --help" ;;
  esac
done
[[ $seeds =~ ^[0-9]+(,[0-9]+)*$ ]] || fail "--seeds takes whole numbers with commas, not $seeds"
[ ${#asked[@]} -gt 0 ] || asked=(roc shgn_roc)
output=${output:-runs/reproduce-$budget}

[ -x "$bin/storygen-report" ] || "$root/launch/setup.sh"
if [ "$budget" = paper ] && [ "$("$bin/python" -c 'import jax; print(jax.default_backend())')" = cpu ]; then
  fail "the paper's budget needs an accelerator: run launch/setup.sh cuda or tpu, or choose cpu"
fi

package_of() { [ "$1" = shgn_roc ] && echo shgn_jax || echo etrica_jax; }

# Two lines: the config's variants, and the flags that its train and evaluate take.
describe() {
  "$bin/python" -c 'import sys; from common.base.config import flatten, load_config, variants_of
print("full", *(x for x in variants_of(sys.argv[1]) if x not in ("cpu", "demo", "tiny")))
print(*(f"--config.{key}" for key in flatten(load_config(sys.argv[1]).to_dict())), end=" ")' \
    "configs/$1.py"
  "$bin/python" -m "$(package_of "$1").evaluate" --help | grep -oE -e '--[a-z-]+' | tr '\n' ' '
}
has() { [[ " $1 " == *" $2 "* ]]; }

runs=() every_flag='' left_out=''
for run in "${asked[@]}"; do
  config=${run%%:*}
  described=$(describe "$config")
  known=${described%%$'\n'*} every_flag+=" ${described#*$'\n'}"
  if [ "$run" != "$config" ]; then
    has "$known" "${run#*:}" || fail "$config has no variant ${run#*:}; it has $known"
    runs+=("$run")
    continue
  fi
  for variant in $known; do
    case $variant,$budget in
      natural,*) continue ;; # Its references differ, so its scores compare with no other's.
      planner,*) continue ;; # It is in no table of the paper, whose stories have their own events.
      sbert,cpu | sbert,demo | sbert,tiny) continue ;; # There, it is the same as `full`.
      lstm,paper | lstm,cpu | lstm,demo)
        if [[ "${flags[*]}" != *--config.data.glove=* ]]; then
          left_out="warning: lstm is left out, and the word-level baselines start from random"
          left_out+=" vectors; both need --config.data.glove=glove.6B.300d.txt"
          echo "$left_out" >&2
          continue
        fi ;;
    esac
    runs+=("$config:$variant")
  done
done
for flag in "${flags[@]}"; do
  has "$every_flag" "${flag%%=*}" || fail "none of these runs takes ${flag%%=*}"
done

train_and_score() {
  local config=$1 variant=$2 seed=$3 folder=$output/$1/$2-$3 package takes variants=''
  local for_train=("--config.seed=$seed") for_evaluate=()
  package=$(package_of "$config") takes=$(describe "$config" | tail -n 1)
  for flag in "${flags[@]}"; do
    has "$takes" "${flag%%=*}" || continue
    if [[ $flag == --config.* ]]; then for_train+=("$flag"); else for_evaluate+=("$flag"); fi
  done
  [ "$variant" = full ] || variants=$variant,
  [ "$budget" = paper ] || variants+=$budget

  # What was done is kept beside the run, so that a finished one costs nothing the next time.
  local work="$budget ${for_train[*]} ${for_evaluate[*]}"
  [ "$(cat "$folder/reproduced" 2> /dev/null)" != "$work" ] || return 0
  echo "== $config, $variant, seed $seed" >&2
  "$bin/python" -m "$package.train" --config "$root/configs/$config.py:$variants" \
    --workdir "$folder" "${for_train[@]}" >&2
  rm -rf "$folder/checkpoints" "$folder/scores" "$folder/reproduced"
  "$bin/python" -m "$package.evaluate" --model "$folder" "${for_evaluate[@]}" \
    --save-predictions "$folder/predictions.txt" --output "$folder/scores.json" > /dev/null
  printf '%s\n' "$work" > "$folder/reproduced"
}

for run in "${runs[@]}"; do
  for seed in ${seeds//,/ }; do
    train_and_score "${run%%:*}" "${run#*:}" "$seed"
  done
done

for config in roc shgn_roc wp; do
  systems=() others=()
  for finished in "$output/$config"/*/reproduced; do
    name=$(basename "$(dirname "$finished")")
    system="${name%-*}, seed ${name##*-}=$output/$config/$name"
    if [[ $name == full-* ]]; then systems+=("$system"); else others+=("$system"); fi
  done
  systems+=(${others[@]+"${others[@]}"})
  if [ ${#systems[@]} -gt 0 ]; then
    "$bin/storygen-report" "${systems[@]}" \
      --output "$output/$config.html" --latex "$output/$config.tex" --csv "$output/$config.csv"
  fi
done
[ -z "$left_out" ] || echo "$left_out" >&2
