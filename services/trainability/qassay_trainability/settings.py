"""The trainability service's own settings. A job's are in `job_settings`."""

from pydantic import Field

from qassay_server.resources import usable_cores
from qassay_server.settings import ServerSettings


class TrainabilitySettings(ServerSettings):
    """The limits on jobs.

    Attributes:
        job_slots: How many jobs run at once. More are refused.
        job_seconds: The wall time of one job.
        job_threads: How many threads one job runs.
        job_memory_mib: The most that one job plans to allocate; by default, what is free.
        gpu_min_seconds: The backend `auto` keeps work on the CPU that is predicted to take one
            core less than this.
        require_gpu: Whether to fail at start without a working GPU.
        inspect_slots: How many inspects run at once. More wait their turn.
        inspect_seconds: The wall time of one inspect, its script aside.
    """

    job_slots: int = Field(default_factory=lambda: max(4, usable_cores()), ge=1)
    job_seconds: float = Field(default=1200, gt=0)
    job_threads: int = Field(default_factory=usable_cores, ge=1)
    job_memory_mib: int | None = Field(default=None, ge=1)
    gpu_min_seconds: float = Field(default=20, ge=0)
    require_gpu: bool = False
    inspect_slots: int = Field(default_factory=lambda: 2 * usable_cores(), ge=1)
    inspect_seconds: float = Field(default=25, gt=0)
