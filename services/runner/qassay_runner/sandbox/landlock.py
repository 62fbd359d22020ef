"""Limits the files that this process can open. Linux only."""

import ctypes
import functools
import importlib.util
import os
import site
import struct
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import landlockpy
from landlockpy import AccessFS

from qassay_server.linux import LIBC

_OUR_PACKAGES = (
    "qassay",
    "qassay_engine",
    "qassay_frontends",
    "qassay_runner",
    "qassay_server",
    "qassay_wire",
    "qsolve",
)
_SYSTEM_PATHS = (
    *("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/usr/local/lib64"),
    *("/usr/share/fonts", "/usr/share/zoneinfo"),
    *("/etc/ld.so.cache", "/etc/localtime", "/etc/mime.types"),
    *("/dev/random", "/dev/urandom"),
    *("/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/sys/devices/system/cpu"),
)
_READ = int(AccessFS.READ_FILE | AccessFS.READ_DIR)
# No links, pipes or devices: the server walks this folder and later empties it.
_WRITE = int(
    AccessFS.WRITE_FILE
    | AccessFS.TRUNCATE
    | AccessFS.MAKE_REG
    | AccessFS.MAKE_DIR
    | AccessFS.REMOVE_FILE
    | AccessFS.REMOVE_DIR
    | AccessFS.REFER
)
_FILE_RIGHTS = int(AccessFS.READ_FILE | AccessFS.WRITE_FILE | AccessFS.TRUNCATE)
_ADD_RULE, _PATH_BENEATH = 445, 1  # The same on every architecture.
_PATH_RULE = struct.Struct("=Qi")

_Grant = tuple[str, int]


def _library_paths() -> list[Path]:
    ours = map(importlib.util.find_spec, _OUR_PACKAGES)
    libraries = [
        *_SYSTEM_PATHS,
        sysconfig.get_path("stdlib"),
        *(f"{sys.base_prefix}/{name}" for name in ("lib", sys.platlibdir)),
        *site.getsitepackages(),
        *([site.getusersitepackages()] if site.ENABLE_USER_SITE else []),
        # In an editable install these lie in a checkout, whose other files stay hidden.
        *(path for spec in ours if spec for path in spec.submodule_search_locations or ()),
    ]
    # Search paths often name a project's folder, with its secrets. Take only real installations.
    searched = [
        *(Path(entry) for entry in sys.path if any(Path(entry).glob("*.dist-info"))),
        *map(Path, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)),
    ]
    here = Path.cwd()
    installed = (path for path in map(Path.resolve, searched) if not here.is_relative_to(path))
    return sorted({Path(path).resolve() for path in libraries} | {*installed})


@functools.cache
def library_grants() -> list[_Grant]:
    """Returns the rules that all scripts share. Call it first in the server's working directory."""
    paths = [path for path in _library_paths() if os.path.exists(path)]  # noqa: PTH110
    outermost = [path for path in paths if not any(other in path.parents for other in paths)]
    return [_grant(str(path), _READ) for path in outermost] + [_grant(os.devnull, _READ | _WRITE)]


@functools.cache
def guarded_rights(max_abi: int | None) -> tuple[int, dict[str, Any]]:
    """Returns the ABI version to use, and all that it can guard as a `Ruleset`'s arguments."""
    abi = landlockpy.abi_version()
    abi = abi if max_abi is None else min(abi, max_abi)
    return abi, {
        "handled_fs": landlockpy.fs_for_abi(abi),
        "handled_net": landlockpy.net_for_abi(abi),
        "scoped": landlockpy.scope_for_abi(abi),
    }


def restrict_files(scratch: str, read_paths: Iterable[str], max_abi: int | None) -> int:
    """Leaves the libraries and `read_paths` readable, and only `scratch` writable.

    Returns:
        The ABI version in force, or 0 if there is no Landlock.

    Raises:
        OSError: The kernel has Landlock, but refused.
    """
    abi, rights = guarded_rights(max_abi)
    if abi == 0:
        return 0
    # The rule is tied to this folder's inode, which lasts only while the folder is open.
    os.open("/proc/self", os.O_RDONLY)
    grants = [
        *library_grants(),
        *(_grant(path, _READ) for path in read_paths),
        ("/proc/self", _READ),
        (scratch, _READ | _WRITE),
    ]
    with landlockpy.Ruleset(**rights) as ruleset:
        _allow(ruleset.fileno(), grants, int(ruleset.handled_fs))
        ruleset.restrict()
    return abi


def _grant(path: str, rights: int) -> _Grant:
    return path, rights if os.path.isdir(path) else rights & _FILE_RIGHTS  # noqa: PTH112


def _allow(ruleset: int, grants: list[_Grant], handled: int) -> None:
    """Does what `Ruleset.allow_path` does, at a fraction of the cost in a fresh fork."""
    for path, rights in grants:
        try:
            descriptor = os.open(path, os.O_PATH)
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            continue
        rule = _PATH_RULE.pack(rights & handled, descriptor)
        failed = LIBC.syscall(_ADD_RULE, ruleset, _PATH_BENEATH, rule, 0)
        os.close(descriptor)
        if failed:
            raise OSError(ctypes.get_errno(), f"Landlock refused a rule for {path}.")
