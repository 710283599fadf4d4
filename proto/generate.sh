#!/bin/sh
# Writes the Python stubs into the folder given, with the tools of the `dev` extra on PATH.
set -eu
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
python -m grpc_tools.protoc --proto_path=proto proto/fieldmark/v1/*.proto \
    --python_out="$scratch" --grpc_python_out="$scratch" \
    --mypy_out=quiet:"$scratch" --mypy_grpc_out=quiet:"$scratch"
mkdir -p "$1"
: >"$1/__init__.py"
# Python's `fieldmark` package is the server, so the modules move. Wire names do not change.
for stub in "$scratch"/fieldmark/v1/*; do
    sed -E -e 's/from fieldmark\.v1 /from fieldmark_client.v1 /' \
        -e 's/fieldmark\.v1\.([a-z]+_pb2)/fieldmark_client.v1.\1/g' "$stub" >"$1/${stub##*/}"
done
