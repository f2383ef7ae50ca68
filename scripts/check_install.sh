#!/usr/bin/env bash
# Installs the last commit as a new user would, in a path with spaces and accents, and runs it there.
set -euo pipefail
CHECKOUT=$(cd "$(dirname "$0")/.." && pwd)
TORCH=${TORCH:-torch==2.13.0}
SCRATCH=$(mktemp -d)
trap 'rm -rf "$SCRATCH"' EXIT
mkdir "$SCRATCH/études prostate" && cd "$SCRATCH/études prostate"
export MICROSEG_CACHE="$PWD/cache"
git clone --quiet "$CHECKOUT" clone

use() {
    mkdir "$1" && pushd "$1" >/dev/null
    ../env/bin/microseg demo --no-open
    configs="$(../env/bin/microseg bundles)/microsegnet/configs"
    ../env/bin/python -m monai.bundle run training --dataset_dir microseg-demo/phantoms --epochs 1 --pretrained none \
        --config_file "['$configs/train.yaml','$configs/lite.yaml']"
    test -f trained/lite/models/model.pt
    popd >/dev/null
    echo "OK: $1"
}

"${PYTHON:-python3}" -m venv env
env/bin/pip wheel --quiet --no-deps --wheel-dir dist ./clone
env/bin/pip install --quiet "$TORCH" dist/*.whl
use "from a wheel"

env/bin/pip uninstall --quiet --yes microseg-monai
env/bin/pip install --quiet "git+$(env/bin/python -c 'import pathlib; print(pathlib.Path("clone").resolve().as_uri())')"
use "from a git URL"

make -C clone demo test ARGS="${ARGS:-}"
echo "OK: make demo and make test in a fresh clone"
