#!/bin/sh
# Installs a built wheel and the last commit's git URL into new environments, and uses each from
# outside the checkout. As root, it also runs the sandbox's tests as an ordinary user.
set -eu
cd "$(dirname "$0")/.."
checkout=$PWD
PATH="$PATH:$checkout/.tools/bin"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
chmod 755 "$work"
python=$checkout/.venv/bin/python
# An ordinary user may not be able to read root's own Python.
[ "$(id -u)" != 0 ] || python=/usr/bin/python3

uv build --quiet --wheel --out-dir "$work/dist"
cp -r tests pyproject.toml "$work"
cd "$work"

try() {
    name=$1
    shift
    uv venv --quiet --python "$python" "$name"
    uv pip install --quiet --compile-bytecode --python "$name" "$@"
    rm -rf examples
    "$name/bin/qassay" examples > /dev/null
    "$name/bin/qassay" analyze examples/ising_ansatz.py --report "$name.html" > "$name.txt"
    grep -q "^Gradients are healthy" "$name.txt"
    grep -q "Gradients are healthy" "$name.html"
    "$name/bin/qassay" audit examples/discovery/w_state.py > /dev/null
    "$name/bin/qsolve" init "$name-demo"
    "$name/bin/qsolve" check "$name-demo" > /dev/null
    "$name/bin/qassay" test "$name-demo" > /dev/null
    echo "Both commands work from the $name install"
}
try wheel dist/*.whl pytest
try git "git+file://$checkout"

if [ "$(id -u)" = 0 ]; then
    install -d -o 65534 home
    HOME=$work/home setpriv --reuid=65534 --regid=65534 --clear-groups \
        wheel/bin/pytest -qq -p no:cacheprovider tests/contract/test_sandbox_*.py
    echo "The sandbox's tests pass as an ordinary user"
fi
