"""Checks that qassay installs beside the newest of the libraries that users' scripts import.

A resolver that meets a floor of ours does not fail. It takes an older release of the library, so
each resolved version is compared with the newest. Then a sample of the tests runs beside them all.
"""

import argparse
import itertools
import platform
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
QASSAY = ".[cirq,pennylane,workflows]"
NEIGHBOURS = (
    *("cirq", "mitiq", "pennylane-qiskit"),
    *("qiskit-algorithms", "qiskit-machine-learning", "qiskit-nature"),
)
# The newest release of a library may need a later Python than the oldest that qassay takes.
PYTHONS = ("3.11", "3.13")
TEST_TOOLS = ("hypothesis", "pytest", "qiskit-qasm3-import")
# These touch each library that a neighbour holds back: Qiskit, Aer, Cirq, NumPy and protobuf.
SAMPLE = (
    "tests/unit/qassay_frontends/test_dependencies.py::test_a_private_name_exists",
    "tests/unit/qassay_frontends/test_cirq_frontend.py",
    "tests/unit/qassay_wire/test_protocol.py",
    "tests/unit/qassay_frontends/test_qiskit_expressions.py",
    "tests/unit/qassay_frontends/test_qiskit_frontend.py",
    "tests/unit/qsolve/test_executor.py",
    "tests/unit/qassay_runner/test_reading_cirq.py",
    "tests/unit/qassay_runner/test_reading_qiskit.py",
    "tests/contract/test_frameworks.py",
)


def resolve(uv: str, package: str, python: str, *, beside: str | None) -> str:
    """Returns the version of a package that is chosen beside a requirement, or with no other."""
    command = [uv, "pip", "compile", "--quiet", "--python", sys.executable, "-"]
    command += ["--python-version", python]
    pins = subprocess.run(
        command if beside else [*command, "--no-deps"],
        input=f"{beside or ''}\n{package}",
        cwd=ROOT,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout
    (version,) = re.findall(rf"(?m)^{package}==(\S+)", pins)
    return str(version)


def run_sample(uv: str, requirements: list[str]) -> int:
    """Runs the sample in a new environment, and returns pytest's status."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, folder], check=True)
        install = [uv, "pip", "install", "--quiet", "--python", folder, "--editable", QASSAY]
        subprocess.run([*install, *requirements, *TEST_TOOLS], cwd=ROOT, check=True)
        pytest = [f"{folder}/bin/pytest", "-q", "-p", "no:cacheprovider", "--disable-warnings"]
        return subprocess.run([*pytest, *SAMPLE], cwd=ROOT).returncode


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--uv", default="uv", help="the path of uv")
    parser.add_argument("--resolve-only", action="store_true", help="install and test nothing")
    options = parser.parse_args()
    held_back = False
    for python, package in itertools.product(PYTHONS, NEIGHBOURS):
        newest = resolve(options.uv, package, python, beside=None)
        chosen = resolve(options.uv, package, python, beside=QASSAY)
        print(f"Python {python}: {package} resolves to {chosen}, and the newest is {newest}")
        held_back |= chosen != newest
    if held_back:
        print("qassay holds a library back. Widen its range in pyproject.toml.", file=sys.stderr)
    if held_back or options.resolve_only:
        return held_back
    # mitiq trails Cirq's releases, so together they get the newest Cirq that it accepts.
    python = platform.python_version()
    others = (name for name in NEIGHBOURS if name != "cirq")
    pins = [f"{name}=={resolve(options.uv, name, python, beside=None)}" for name in others]
    return run_sample(options.uv, ["cirq>=1", *pins])


if __name__ == "__main__":
    sys.exit(main())
