"""Limits the files that this process can open. Linux only."""

import contextlib
import functools
import importlib.util
import os
import site
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path

import landlockpy
from landlockpy import AccessFS

_OUR_PACKAGES = ("qassay", "qassay_engine", "qassay_runner", "qsolve")
_SYSTEM_PATHS = (
    *("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/usr/local/lib64"),
    *("/usr/share/fonts", "/usr/share/zoneinfo"),
    *("/etc/ld.so.cache", "/etc/localtime", "/etc/mime.types"),
    *("/dev/random", "/dev/urandom"),
    *("/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/sys/devices/system/cpu"),
)
_READ = AccessFS.READ_FILE | AccessFS.READ_DIR
# No links, pipes or devices: the server walks this folder and later empties it.
_WRITE = (
    AccessFS.WRITE_FILE
    | AccessFS.TRUNCATE
    | AccessFS.MAKE_REG
    | AccessFS.MAKE_DIR
    | AccessFS.REMOVE_FILE
    | AccessFS.REMOVE_DIR
    | AccessFS.REFER
)
_FILE_RIGHTS = AccessFS.READ_FILE | AccessFS.WRITE_FILE | AccessFS.TRUNCATE


@functools.cache
def library_paths() -> list[Path]:
    """Returns what every script may read. Call it first from the server's working directory."""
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


def restrict_files(scratch: str, read_paths: Iterable[str], max_abi: int | None) -> int:
    """Leaves the libraries and `read_paths` readable, and only `scratch` writable.

    Returns:
        The ABI version in force, or 0 if there is no Landlock.

    Raises:
        OSError: The kernel has Landlock, but refused.
    """
    abi = landlockpy.abi_version()
    abi = abi if max_abi is None else min(abi, max_abi)
    if abi == 0:
        return 0
    # The rule is tied to this folder's inode, which lasts only while the folder is open.
    os.open("/proc/self", os.O_RDONLY)
    grants = [
        *((path, _READ) for path in (*library_paths(), *map(Path, read_paths))),
        (Path("/proc/self"), _READ),
        (Path(os.devnull), _READ | _WRITE),
        (Path(scratch), _READ | _WRITE),
    ]
    with landlockpy.Ruleset(
        handled_fs=landlockpy.fs_for_abi(abi),
        handled_net=landlockpy.net_for_abi(abi),
        scoped=landlockpy.scope_for_abi(abi),
    ) as ruleset:
        for path, rights in grants:
            with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                ruleset.allow_path(path, rights if path.is_dir() else rights & _FILE_RIGHTS)
        ruleset.restrict()
    return abi
