"""The discovery service's settings."""

from pydantic import Field

from qassay_server.resources import usable_cores
from qassay_server.settings import ServerSettings


class DiscoverySettings(ServerSettings):
    """The limits on evaluations, audits and conjecture tests. A candidate's own are the runner's.

    Attributes:
        evaluation_slots: How many evaluations run at once, and how many rounds of a search.
        audit_slots: How many audits run at once.
        conjecture_slots: How many conjecture tests run at once. More are refused.
        discovery_queue: How many evaluations may be unfinished, and how many audits.
        discovery_cache_entries: How many programs' records are kept, and how many circuits'.
        discovery_cache_mib: The most that those hold together.
        screen_cpu_seconds, screen_seconds: The CPU and wall time of scoring at `screen`.
        score_cpu_seconds, score_seconds: Likewise at the other stages.
        audit_cpu_seconds, audit_seconds: Likewise for an audit's checks.
        scorer_memory_mib: What one score or audit may allocate.
    """

    evaluation_slots: int = Field(default_factory=usable_cores, ge=1)
    audit_slots: int = Field(default_factory=lambda: max(2, usable_cores()), ge=1)
    conjecture_slots: int = Field(default=4, ge=1)
    discovery_queue: int = Field(default=256, ge=1)
    discovery_cache_entries: int = Field(default=512, ge=0)
    discovery_cache_mib: int = Field(default=64, ge=0)
    screen_cpu_seconds: float = Field(default=60, gt=0)
    screen_seconds: float = Field(default=90, gt=0)
    score_cpu_seconds: float = Field(default=300, gt=0)
    score_seconds: float = Field(default=360, gt=0)
    audit_cpu_seconds: float = Field(default=900, gt=0)
    audit_seconds: float = Field(default=1200, gt=0)
    scorer_memory_mib: int = Field(default=8192, ge=64)
