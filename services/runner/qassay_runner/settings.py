"""The runner's settings."""

import importlib.util
import os
from pathlib import Path

from pydantic import Field, field_validator

from qassay_frontends import FRONT_ENDS
from qassay_server.resources import usable_cores
from qassay_server.settings import ServerSettings


class RunnerSettings(ServerSettings):
    """The limits on scripts, an editor's runs, candidates and workflows.

    Attributes:
        preload: The frameworks to load before reporting ready, with commas between. Any other is
            loaded for the first script that imports it.
        script_seconds: The wall time of one script.
        script_memory_mib: The address space that it may add to the preloaded libraries'.
        script_disk_mib: What it may write, beyond the files sent with it.
        script_output_mib: What it may print.
        script_result_mib: The size of the circuit that it hands back.
        script_threads: How many threads it may have at once.
        script_slots: How many jobs' scripts run at once, and how many others.
        script_queue: How many more may wait for a slot.
        script_wait_seconds: How long each of those waits.
        script_read_paths: More folders that scripts may read, separated as in `PATH`.
        parse_seconds: The wall time of a script that an editor runs to draw its circuit.
        parse_slots: How many of those run at once.
        execute_seconds: The wall time of a script that a user runs from an editor, with its
            simulation.
        execute_slots: How many of those run at once.
        candidate_seconds: The wall time of one candidate, with all the calls of its entry.
        candidate_cpu_seconds: Its CPU time.
        candidate_memory_mib: The address space that it may add to the preloaded libraries'.
        candidate_result_mib: The size of all the circuits that it hands back.
        candidate_slots: How many candidates run at once.
        workflow_seconds: The most that a manifest's `timeout_s` can get for one run.
        workflow_memory_mib: The most that its `memory_mb` can get for each sandbox.
        workflow_disk_mib: What each sandbox may write, beyond the workflow's files.
        workflow_message_mib: The size of one batch of circuits, report or outcome.
        workflow_slots: How many runs, estimates and validations go on at once.
        executor_memory_mib: What the process that simulates a run's circuits may allocate.
        validation_seconds: The wall time of all the runs of one validation.
        allow_ibm: Whether callers may spend this server's IBM quota.
        allow_unconfined: Whether a runner on loopback runs code where a guard is missing.
        landlock_max_abi: Uses no Landlock feature newer than this, as an older kernel would.
    """

    preload: str = "qiskit"
    script_seconds: float = Field(default=25, gt=0)
    script_memory_mib: int = Field(default=2048, ge=64)
    script_disk_mib: int = Field(default=256, ge=1)
    script_output_mib: int = Field(default=16, ge=1)
    script_result_mib: int = Field(default=16, ge=1, le=60)
    script_threads: int = Field(default=64, ge=1)
    script_slots: int = Field(default_factory=lambda: 2 * usable_cores(), ge=1)
    script_queue: int = Field(default=64, ge=0)
    script_wait_seconds: float = Field(default=10, ge=0)
    script_read_paths: str = ""
    parse_seconds: float = Field(default=10, gt=0)
    parse_slots: int = Field(default_factory=lambda: 2 * usable_cores(), ge=1)
    execute_seconds: float = Field(default=600, gt=0)
    execute_slots: int = Field(default_factory=lambda: max(2, usable_cores()), ge=1)
    candidate_seconds: float = Field(default=30, gt=0)
    candidate_cpu_seconds: int = Field(default=20, ge=1)
    candidate_memory_mib: int = Field(default=4096, ge=64)
    candidate_result_mib: int = Field(default=4, ge=1, le=60)
    candidate_slots: int = Field(default_factory=lambda: 2 * usable_cores(), ge=1)
    workflow_seconds: float = Field(default=3600, gt=0)
    workflow_memory_mib: int = Field(default=8192, ge=64)
    workflow_disk_mib: int = Field(default=1024, ge=1)
    workflow_message_mib: int = Field(default=64, ge=1, le=1024)
    workflow_slots: int = Field(default_factory=usable_cores, ge=1)
    executor_memory_mib: int = Field(default=4096, ge=64)
    validation_seconds: float = Field(default=7200, gt=0)
    allow_ibm: bool = False
    allow_unconfined: bool = False
    landlock_max_abi: int | None = Field(default=None, ge=0)

    @field_validator("preload")
    @classmethod
    def _are_frameworks(cls, names: str) -> str:
        for name in filter(None, names.split(",")):
            if name not in FRONT_ENDS or not importlib.util.find_spec(name):
                raise ValueError(f"{name!r} must be one of {', '.join(FRONT_ENDS)}, and installed")
        return names

    @field_validator("script_read_paths")
    @classmethod
    def _exist(cls, paths: str) -> str:
        for path in map(Path, filter(None, paths.split(os.pathsep))):
            if not (path.is_absolute() and path.exists()):
                raise ValueError(f"{path} must be an absolute path that exists")
        return paths
