"""What a user is told when a script meets a limit."""

from qassay_engine.errors import QassayError
from qassay_runner.sandbox.watch import MAX_ENTRIES, MAX_TURNOVER
from qassay_runner.settings import RunnerSettings


def wall_limit(settings: RunnerSettings) -> QassayError:
    return QassayError(
        "wall_limit",
        f"The script ran past its limit of {settings.script_seconds:g} s. "
        "Have it only build the circuit, without training it, or raise QASSAY_SCRIPT_SECONDS.",
    )


def out_of_memory(settings: RunnerSettings) -> QassayError:
    return QassayError(
        "out_of_memory",
        f"The script ran out of memory; its limit is {settings.script_memory_mib} MiB. "
        "Have it only build the circuit, without simulating it, "
        "or raise QASSAY_SCRIPT_MEMORY_MIB.",
    )


def disk_limit(settings: RunnerSettings) -> QassayError:
    return QassayError(
        "disk_limit",
        f"The script went over its disk limit: {settings.script_disk_mib} MiB at once, "
        f"{MAX_TURNOVER} times that in all, and {MAX_ENTRIES} listable files and folders. "
        "Have it write less, or raise QASSAY_SCRIPT_DISK_MIB.",
    )


def output_limit(settings: RunnerSettings) -> QassayError:
    return QassayError(
        "output_limit",
        f"The script printed more than its limit of {settings.script_output_mib} MiB. "
        "Have it print less, or raise QASSAY_SCRIPT_OUTPUT_MIB.",
    )


def result_limit(settings: RunnerSettings) -> QassayError:
    return QassayError(
        "output_limit",
        f"The script's circuit is larger than the limit of {settings.script_result_mib} MiB. "
        "Build a smaller one, or raise QASSAY_SCRIPT_RESULT_MIB.",
    )


def thread_limit(settings: RunnerSettings) -> QassayError:
    return QassayError(
        "thread_limit",
        f"The script had more than its limit of {settings.script_threads} threads. "
        "Have it start fewer, or raise QASSAY_SCRIPT_THREADS.",
    )


def busy(settings: RunnerSettings) -> QassayError:
    return QassayError(
        "runner_busy",
        f"The runner is at its limit of {settings.script_slots} scripts at once. "
        "Try again shortly, or raise QASSAY_SCRIPT_SLOTS.",
    )
