#!/bin/sh
# Lints the protos, and fails if they break the last release's, or if the committed stubs are not
# the ones that they generate. The release's are kept as an image, which a shallow clone has too:
#   buf build ".git#ref=$(git rev-parse c93eb99),subdir=protos" --exclude-source-info \
#       -o protos/released.binpb
set -eu
cd "$(dirname "$0")/.."
.venv/bin/buf lint protos
.venv/bin/buf breaking protos --against protos/released.binpb
fresh=$(mktemp -d)
trap 'rm -rf "$fresh"' EXIT
scripts/generate_stubs.sh "$fresh"
diff -r -x __init__.py -x __pycache__ "$fresh/qassay/v1" libs/qassay/v1 ||
    { echo "The stubs are out of date. Run scripts/generate_stubs.sh." >&2; exit 1; }
