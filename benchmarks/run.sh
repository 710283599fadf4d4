#!/usr/bin/env bash
# Usage: benchmarks/run.sh DATA [--rounds N] [--seconds S]
# Installs each peer in an environment of its own, then prints the tables of docs/performance.md
# on the engine and on serving. They are also kept in build/benchmarks, with every round's figures.
# Linux only. Run it with nothing else running. M3's environment takes 6 GB, for PyTorch.
set -euo pipefail
[ -d "${1:-}" ] || { echo "Give the data folder: $0 DATA" >&2; exit 2; }
data=$(realpath "$1")
shift
cd "$(dirname "$0")/.."
environments=build/peers

uv=$environments/uv/bin/uv  # pip cannot resolve MLServer's dependencies.
[ -e "$uv" ] || { python3 -m venv "$environments/uv" && "$environments/uv/bin/pip" install --quiet uv; }

# install NAME STEP...: each step is one install's arguments. It is done again when they change,
# or when pyproject.toml does.
install() {
    local folder=$environments/$1 stamp step arguments
    shift
    stamp=$(echo "$@" | cat - pyproject.toml | sha256sum)
    [ "$(cat "$folder/installed" 2>/dev/null)" = "$stamp" ] && return
    "$uv" venv --quiet --clear --python python3 "$folder"
    for step in "$@"; do
        read -ra arguments <<<"$step"
        "$uv" pip install --quiet --python "$folder" "${arguments[@]}"
    done
    echo "$stamp" >"$folder/installed"
}

# Fieldmark is a step of its own, since the peers' pins rule out its pins.
fieldmark="--editable .[cpu]"
install generator "tritonclient[grpc] psutil" "$fieldmark"
install triton nvidia-pytriton==0.7.0 "$fieldmark" "numpy<2"  # It garbles bytes under NumPy 2.
install mlserver mlserver==1.7.1 "$fieldmark" uvloop==0.21.0  # Its workers fail under newer ones.
install mosec mosec==0.9.8 "$fieldmark"
install m3 m3inference==1.1.5

export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
python=$environments/generator/bin/python
mkdir -p build/benchmarks
failed=0
{
    # One script's failure does not lose the tables of the others.
    $python benchmarks/machine.py || failed=1
    $python benchmarks/engine.py "$data" "$@" || failed=1
    $python benchmarks/m3.py "$data" "$@" || failed=1
    $python benchmarks/stages.py || failed=1
    $python benchmarks/overhead.py "$@" || failed=1
    $python benchmarks/compare.py "$@" || failed=1
    exit $failed
} | tee build/benchmarks/tables.md
