#!/usr/bin/env bash
# Installs each peer in an environment of its own, then measures all that docs/performance.md
# shows about serving. Linux only. Run it with nothing else running.
set -euo pipefail
cd "$(dirname "$0")/.."
environments=${1:-build/peers}

uv=$environments/uv/bin/uv  # pip cannot resolve MLServer's dependencies.
[ -e "$uv" ] || { python3 -m venv "$environments/uv" && "$environments/uv/bin/pip" install --quiet uv; }

# install NAME "PACKAGES" [PINS...]: the pins come last, since the peers' own rule out Fieldmark's.
install() {
    local folder=$environments/$1 packages
    read -ra packages <<<"$2"
    shift 2
    [ -e "$folder/installed" ] && return
    "$uv" venv --quiet --clear --python python3 "$folder"
    "$uv" pip install --quiet --python "$folder" "${packages[@]}"
    "$uv" pip install --quiet --python "$folder" --editable ".[cpu]"
    [ $# -eq 0 ] || "$uv" pip install --quiet --python "$folder" "$@"
    touch "$folder/installed"
}

install generator "tritonclient[grpc] aiohttp psutil"
install triton nvidia-pytriton==0.7.0 "numpy<2"  # Its Python backend garbles bytes under NumPy 2.
install mlserver mlserver==1.7.1 uvloop==0.21.0  # Its workers do not start under newer ones.
install mosec mosec==0.9.8

"$environments/generator/bin/python" benchmarks/overhead.py
"$environments/generator/bin/python" benchmarks/compare.py "$environments"
