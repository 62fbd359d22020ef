"""The limits on a confined child, and what a user is told on meeting one."""

from typing import NamedTuple

from qassay_engine.errors import QassayError
from qassay_runner.sandbox.usage import MAX_ENTRIES, MAX_TURNOVER
from qassay_runner.settings import RunnerSettings


class Limit(NamedTuple):
    """An amount, and the sentence that says what to do if it is not enough."""

    amount: float
    advice: str

    @property
    def bytes(self) -> int:
        """The amount, taken as MiB."""
        return int(self.amount * 2**20)


class SandboxLimits(NamedTuple):
    """All that one child is held to. Sizes are in MiB.

    Attributes:
        subject: What messages call the child, such as `script`.
        watch_seconds: The time between two looks at its threads and files.
        cpu_seconds: None if only its wall time is limited.
    """

    subject: str
    watch_seconds: float
    seconds: Limit
    memory: Limit
    disk: Limit
    prints: Limit
    result: Limit
    threads: Limit
    cpu_seconds: Limit | None = None

    def cpu_limit(self) -> QassayError:
        limit = self.cpu_seconds or self.seconds
        return self._error("cpu_limit", "used more than its limit of {} s of CPU time", limit)

    def wall_limit(self) -> QassayError:
        return self._error("wall_limit", "ran past its limit of {} s", self.seconds)

    def out_of_memory(self) -> QassayError:
        return self._error("out_of_memory", "ran out of memory; its limit is {} MiB", self.memory)

    def disk_limit(self) -> QassayError:
        fault = (
            f"went over its disk limit: {{}} MiB at once, {MAX_TURNOVER} times that in all, "
            f"and {MAX_ENTRIES} listable files and folders"
        )
        return self._error("disk_limit", fault, self.disk)

    def output_limit(self) -> QassayError:
        return self._error("output_limit", "printed more than its limit of {} MiB", self.prints)

    def result_limit(self) -> QassayError:
        return self._error(
            "output_limit", "sent more than its limit of {} MiB at once", self.result
        )

    def thread_limit(self) -> QassayError:
        return self._error("thread_limit", "had more than its limit of {} threads", self.threads)

    def _error(self, code: str, fault: str, limit: Limit) -> QassayError:
        amount = f"{limit.amount:g}"
        return QassayError(code, f"The {self.subject} {fault.format(amount)}. {limit.advice}")


def script_limits(settings: RunnerSettings) -> SandboxLimits:
    return SandboxLimits(
        subject="script",
        watch_seconds=0.05,
        seconds=_limit(settings, "script_seconds", "Shorten what it does before it trains"),
        memory=_limit(settings, "script_memory_mib", "Have it simulate fewer qubits"),
        disk=_limit(settings, "script_disk_mib", "Have it write less"),
        prints=_limit(settings, "script_output_mib", "Have it print less"),
        result=_limit(settings, "script_result_mib", "Build a smaller circuit"),
        threads=_limit(settings, "script_threads", "Have it start fewer"),
    )


def qasm_limits(settings: RunnerSettings) -> SandboxLimits:
    """Returns a script's limits, with room for the largest circuit that a file may hold."""
    return script_limits(settings)._replace(
        subject="reader of OpenQASM",
        seconds=_limit(settings, "script_seconds", "Use fewer gates"),
        memory=_limit(settings, "script_memory_mib", "Use fewer gates"),
        result=Limit(60, "Use fewer gates."),
    )


def candidate_limits(settings: RunnerSettings) -> SandboxLimits:
    return script_limits(settings)._replace(
        subject="candidate",
        seconds=_limit(settings, "candidate_seconds"),
        cpu_seconds=_limit(settings, "candidate_cpu_seconds"),
        memory=_limit(settings, "candidate_memory_mib"),
        result=_limit(settings, "candidate_result_mib", "Build smaller circuits"),
    )


def parse_limits(settings: RunnerSettings) -> SandboxLimits:
    advice = "The drawing waits until it is quicker, or QASSAY_PARSE_SECONDS is raised."
    return execute_limits(settings)._replace(seconds=Limit(settings.parse_seconds, advice))


def execute_limits(settings: RunnerSettings) -> SandboxLimits:
    return script_limits(settings)._replace(
        subject="program",
        seconds=_limit(settings, "execute_seconds", "Give it less work"),
        memory=_limit(settings, "script_memory_mib", "Use fewer qubits"),
        result=_limit(settings, "script_result_mib", "Ask for fewer shots"),
    )


def workflow_limits(
    settings: RunnerSettings, *, timeout_s: float, memory_mb: float
) -> SandboxLimits:
    """Returns what a manifest asks for, as far as the settings allow."""

    def lesser(asked: float, key: str, allowed: float, setting: str) -> Limit:
        where = f"resources.{key} in qsolve.yaml" if asked < allowed else f"QASSAY_{setting}"
        return Limit(min(asked, allowed), f"Give it a smaller problem, or raise {where}.")

    return script_limits(settings)._replace(
        subject="workflow",
        watch_seconds=0.25,
        seconds=lesser(timeout_s, "timeout_s", settings.workflow_seconds, "WORKFLOW_SECONDS"),
        memory=lesser(memory_mb, "memory_mb", settings.workflow_memory_mib, "WORKFLOW_MEMORY_MIB"),
        disk=_limit(settings, "workflow_disk_mib", "Have it write less"),
        result=_limit(settings, "workflow_message_mib", "Send smaller circuits and outcomes"),
    )


def executor_limits(settings: RunnerSettings) -> SandboxLimits:
    memory = _limit(settings, "executor_memory_mib", "Send fewer or narrower circuits")
    return script_limits(settings)._replace(subject="executor", memory=memory)


def _limit(
    settings: RunnerSettings, setting: str, advice: str = "Have it only build the circuit"
) -> Limit:
    return Limit(getattr(settings, setting), f"{advice}, or raise QASSAY_{setting.upper()}.")
