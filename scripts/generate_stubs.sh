#!/bin/sh
# Writes the Python stubs of protos/ under the folder given, by default libs/.
set -eu
cd "$(dirname "$0")/.."
out=${1:-libs}
PATH="$PWD/.venv/bin:$PATH"
python -m grpc_tools.protoc -I protos --python_out="$out" --grpc_python_out="$out" \
    --mypy_out="quiet:$out" --mypy_grpc_out="quiet:$out" protos/qassay/v1/*.proto
