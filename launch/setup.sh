#!/usr/bin/env bash
# Makes .venv and installs the project and the spaCy pipeline into it.
#
#   launch/setup.sh [EXTRA ...]      extras: cuda, tpu, dev
#
# Set PYTHON to choose the interpreter (3.11 or newer).
set -euo pipefail
cd "$(dirname "$0")/.."

if [ ! -x .venv/bin/pip ]; then
  python=${PYTHON:-python3}
  "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
    { echo "error: $python is older than 3.11; set PYTHON to a newer one" >&2; exit 2; }
  "$python" -m venv .venv
fi

has() { compgen -G ".venv/lib/*/site-packages/$1-*.dist-info" > /dev/null; }
extras=$(IFS=,; echo "$*")
constraints=$(cat constraints.txt)
# PyTorch's newest wheels bring CUDA 13, whose cuDNN and NCCL have the same file names as JAX's
# CUDA 12. So where both are wanted, in whichever order, they share the libraries of one CUDA.
if { [[ $extras == *cuda* ]] || has jax_cuda12_plugin; } && { [[ $extras == *dev* ]] || has torch; }; then
  extras=cuda,dev
  constraints=$(sed 's/^torch==.*/torch==2.10.0/' constraints.txt)
fi

stamp=.venv/installed-${extras:-base}
wanted=$({ cat pyproject.toml; echo "$constraints"; } | cksum)
if [ "$(cat "$stamp" 2>/dev/null)" != "$wanted" ]; then
  echo "Installing storygen-jax into .venv" >&2
  pip=(.venv/bin/python -m pip --quiet)
  if [ "$extras" = cuda,dev ] && has nvidia_cudnn_cu13; then
    # All of them, as one may already have overwritten another's files.
    "${pip[@]}" uninstall --yes $(cd .venv/lib/*/site-packages &&
      compgen -G 'nvidia_*.dist-info' | cut -d - -f 1) cuda-toolkit torch >&2
  fi
  echo "$constraints" > .venv/constraints.txt
  "${pip[@]}" install --constraint .venv/constraints.txt --editable ".${extras:+[$extras]}" >&2
  echo "$wanted" > "$stamp"
  echo "$wanted" > .venv/installed-base # Every extra includes it.
fi

# spaCy's pipelines are not Python packages on the usual index. conda-forge builds them.
if ! .venv/bin/python -c 'import importlib.util as u, sys; sys.exit(not u.find_spec("en_core_web_sm"))'; then
  echo "Installing the spaCy pipeline" >&2
  conda=$(command -v micromamba || command -v mamba || command -v conda || true)
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  if [ -n "$conda" ] && "$conda" create --yes --quiet --no-deps --prefix "$scratch/env" \
      --override-channels --channel conda-forge 'spacy-model-en_core_web_sm=3.8' >&2; then
    packages=$(.venv/bin/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
    find "$scratch/env" -type d -name 'en_core_web_sm*' -prune -exec cp -RL {} "$packages" \;
  else
    .venv/bin/python -m spacy download en_core_web_sm >&2
  fi
fi
