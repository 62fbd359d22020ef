"""The command `qassay doctor`, which reports what this machine offers and what it lacks."""

import contextlib
import json
import os
import platform
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer

from qassay_cli.progress import spinner
from qassay_engine.errors import QassayError
from qassay_server.hosting.private_process import LocalServer, local_server

_PACKAGES = (
    *("qassay", "numpy", "scipy", "numba", "grpcio", "protobuf", "websockets"),
    *("qiskit", "qiskit-aer", "qiskit-ibm-runtime", "matplotlib", "stim", "pymatching"),
)
# These are LLVM's names, with the widest first.
_VECTOR_BITS = {"avx512f": 512, "avx": 256, "sse2": 128, "neon": 128}
_PROBE_SECONDS = 120


def doctor(
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
) -> None:
    """Report versions, isolation and hardware. Exits 1 if something is missing."""
    from qassay_server.resources import available_memory, usable_cores

    missing: list[str] = []
    notes: list[str] = []
    with local_server(["runner"]) as server, spinner("Testing the sandbox", why=""):
        report: dict[str, Any] = {
            "platform": platform.platform(),
            "versions": _versions(missing),
            "cores": usable_cores(),
            "vector_bits": _vector_bits(missing),
            "memory_available_bytes": available_memory(),
            "gpu": _gpu(missing),
            "folders": {
                "kernels": _kernel_folder(missing, notes),
                "temporary": _temporary_folder(missing, notes),
            },
            "isolation": _isolation(server, missing),
            "notes": notes,
            "missing": missing,
        }
    typer.echo(json.dumps(report, indent=2) if as_json else _as_text(report))
    raise typer.Exit(bool(missing))


def _versions(missing: list[str]) -> dict[str, str]:
    from importlib import metadata

    from qassay_frontends import FRONT_ENDS

    versions = {"python": platform.python_version()}
    for package in _PACKAGES:
        try:
            versions[package] = metadata.version(package)
        except metadata.PackageNotFoundError:
            missing.append(f"The package {package} is not installed. Install qassay again.")
    for front_end in FRONT_ENDS.values():
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[front_end.distribution] = metadata.version(front_end.distribution)
    return versions


def _vector_bits(missing: list[str]) -> int | None:
    """Returns the width of the vectors that numba may compile for."""
    try:
        from numba.core.codegen import get_host_cpu_features
    except (ImportError, OSError) as error:
        missing.append(f"numba does not load: {error}")
        return None
    features = os.environ.get("NUMBA_CPU_FEATURES", get_host_cpu_features()).split(",")
    return next((bits for name, bits in _VECTOR_BITS.items() if f"+{name}" in features), None)


def _kernel_folder(missing: list[str], notes: list[str]) -> str | None:
    """Returns the folder in which compiled kernels are kept, if any can be written."""
    try:
        from qassay_engine.compiling import cache_folders, why_unwritable
    except (ImportError, OSError):
        return None  # `_vector_bits` says that numba does not load.
    refused = []
    for folder in cache_folders():
        if reason := why_unwritable(folder):
            refused.append(f"{folder} ({reason})")
            continue
        if refused:
            notes.append(
                f"Compiled kernels cannot be saved in {' or '.join(refused)}. They are kept in "
                f"{folder} instead. NUMBA_CACHE_DIR chooses the folder."
            )
        return str(folder)
    missing.append(
        f"Compiled kernels cannot be saved in {' or '.join(refused)}, so each job may have to "
        "compile them again. Set NUMBA_CACHE_DIR to a writable folder."
    )
    return None


def _temporary_folder(missing: list[str], notes: list[str]) -> str | None:
    from qassay_server.temporary_folder import temporary_folder_error

    if error := temporary_folder_error():
        missing.append(error.message)
        return None
    folder, chosen = tempfile.gettempdir(), os.getenv("TMPDIR")
    if chosen and Path(chosen).resolve() != Path(folder).resolve():
        notes.append(f"TMPDIR names {chosen}, which cannot be written. {folder} is used instead.")
    return folder


def _gpu(missing: list[str]) -> dict[str, Any]:
    """Tries the card as a job would. It counts as missing only if CuPy is there to use it."""
    report: dict[str, Any] = {"present": _has_gpu(), "backend": None}
    if not find_spec("cupy"):
        return report | {"problem": "CuPy is not installed: run pip install '.[gpu]' in the clone"}
    from qassay_engine.gpu.backend import Gpu

    try:
        return {"present": True, "backend": "cupy", **Gpu().open().description._asdict()}
    except QassayError as error:
        missing.append(error.message)
        return report | {"problem": "CuPy is installed, but cannot use one"}


def _has_gpu() -> bool:
    # WSL2 has no such device file, but has the library.
    return any(Path("/dev").glob("nvidia[0-9]*")) or Path("/usr/lib/wsl/lib/libcuda.so").exists()


def _isolation(server: LocalServer, missing: list[str]) -> dict[str, Any] | None:
    """Asks a real runner, which reports what a confined test child saw."""
    import grpc

    from qassay.v1.runner_pb2 import GetIsolationRequest
    from qassay.v1.runner_pb2_grpc import RunnerServiceStub
    from qassay_wire.channels import open_channel
    from qassay_wire.status import error_from_rpc

    try:
        with open_channel(server.address, server.token) as channel:
            runner = RunnerServiceStub(channel)
            isolation = runner.GetIsolation(GetIsolationRequest(), timeout=_PROBE_SECONDS)
    except (grpc.RpcError, QassayError) as failure:
        error = failure if isinstance(failure, QassayError) else error_from_rpc(failure)
        if error.message not in missing:
            missing.append(f"The runner does not start. {error.message}")
        return None
    refusal = "No code is run without it, unless QASSAY_ALLOW_UNCONFINED=1 is set."
    missing.extend(f"{warning} {refusal}" for warning in isolation.warnings)
    return {"landlock_abi": isolation.landlock_abi, "seccomp": isolation.seccomp}


def _gpu_text(gpu: dict[str, Any]) -> str:
    if gpu["backend"]:
        return f"{gpu['name']}, CuPy {gpu['cupy']}, CUDA {gpu['cuda_driver']}; agrees with the CPU"
    return f"present, but unused. {gpu['problem']}" if gpu["present"] else "none found"


def _as_text(report: dict[str, Any]) -> str:
    isolation = report["isolation"] or {}
    abi, bits = isolation.get("landlock_abi"), report["vector_bits"]
    rows = {
        "Platform": report["platform"],
        **report["versions"],
        "Cores": report["cores"],
        "Vectors": f"{bits} bits, {bits // 64} float64 lanes" if bits else "unknown",
        "Memory": f"{report['memory_available_bytes'] / 2**30:.1f} GiB available",
        "GPU": _gpu_text(report["gpu"]),
        "Kernel cache": report["folders"]["kernels"] or "none",
        "Temporary files": report["folders"]["temporary"] or "none",
        "Landlock": f"in force, ABI {abi}" if abi else "not in force",
        "Seccomp": "in force" if isolation.get("seccomp") else "not in force",
    }
    table = [f"{name:<20}{value}" for name, value in rows.items()]
    verdict = [f"Missing: {lack}" for lack in report["missing"]] or ["Nothing is missing."]
    notes = [f"Note: {note}" for note in report["notes"]]
    return "\n".join([*table, "", *notes, *verdict])
