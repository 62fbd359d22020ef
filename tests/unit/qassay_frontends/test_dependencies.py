"""What qassay needs of other libraries, and what it tells users to install."""

import importlib
import re
import subprocess
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from support.paths import ROOT
from support.private_names import PRIVATE_NAMES

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = [text for extra in PROJECT["optional-dependencies"].values() for text in extra]
ALLOWED = {need.name: need.specifier for need in map(Requirement, PROJECT["dependencies"] + EXTRAS)}


@pytest.mark.parametrize("name", [name for names in PRIVATE_NAMES.values() for name in names])
def test_a_private_name_exists(name):
    module, _, attributes = name.partition(":")
    pytest.importorskip(module.partition(".")[0])
    eval(f"module.{attributes}", {"module": importlib.import_module(module)})


@pytest.mark.parametrize("package", PRIVATE_NAMES)
def test_a_library_with_private_names_is_capped_at_the_minor_release_that_is_locked(package):
    locked = tomllib.loads((ROOT / "uv.lock").read_text())["package"]
    newest = max(Version(entry["version"]) for entry in locked if entry["name"] == package)
    assert newest in ALLOWED[package]
    assert f"{newest.major}.{newest.minor + 1}" not in ALLOWED[package]
    assert f"{newest.major + 1}" not in ALLOWED[package]


def test_the_floors_are_the_versions_that_the_stubs_ask_for():
    stubs = ROOT / "libs/qassay/v1"
    for package, file, pattern in (
        ("protobuf", "runner_pb2.py", r"Protobuf Python Version: (\S+)"),
        ("grpcio", "runner_pb2_grpc.py", r"GRPC_GENERATED_VERSION = '(\S+)'"),
    ):
        (floor,) = (bound.version for bound in ALLOWED[package] if bound.operator == ">=")
        assert Version(floor) == Version(re.search(pattern, (stubs / file).read_text())[1])


def test_the_lock_names_only_pypi():
    hosts = set(re.findall(r"\w+://([^/\"]*)", (ROOT / "uv.lock").read_text()))
    assert hosts == {"pypi.org", "files.pythonhosted.org"}


def test_nothing_says_to_install_qassay_by_name():
    """It is not on PyPI, where that name would find nothing or a stranger's package."""
    by_name = r"""(pipx? install|uv add)( +-[-a-zA-Z]+)* +['"]?qassay([^-_/.[:alnum:]]|$)"""
    command = ["git", "grep", "--untracked", "-nE", "-e", by_name, "-e", r"qassay\[[a-z{]"]
    found = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (found.stdout, found.stderr) == ("", "")
