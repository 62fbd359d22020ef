#!/bin/sh
# Lints the protos, and fails if the committed stubs are not the ones that they generate.
set -eu
cd "$(dirname "$0")/.."
.venv/bin/buf lint protos
fresh=$(mktemp -d)
trap 'rm -rf "$fresh"' EXIT
scripts/generate_stubs.sh "$fresh"
diff -r -x __init__.py -x __pycache__ "$fresh/qassay/v1" libs/qassay/v1 ||
    { echo "The stubs are out of date. Run scripts/generate_stubs.sh." >&2; exit 1; }
