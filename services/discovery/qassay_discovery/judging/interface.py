"""`Evaluator`, the record that defines one way to score candidates, and the types it uses."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from qassay.v1.runner_pb2 import Artifact
from qassay_discovery.judging.checks import Check
from qassay_discovery.judging.config import Config

ConfigT = TypeVar("ConfigT", bound=Config)
Stage = Literal["screen", "full", "confirm"]
Claim = Mapping[str, Any]
"""A record in the protocol's JSON, as a caller sent it. Any value in it may be missing or false."""


class Objective(NamedTuple):
    key: str
    label: str
    direction: Literal["minimize", "maximize"] = "minimize"


class Descriptor(NamedTuple):
    """An axis of a search's grid, from 0 to `maximum`."""

    key: str
    label: str
    maximum: int


@dataclass(frozen=True)
class Measured:
    """An objective's value in one record.

    Attributes:
        value: An int for a count.
        label: Replaces the objective's own.
        ci95: The 95% interval, if the value has one.
        extra: Further keys for the objective's JSON.
    """

    value: float
    label: str | None = None
    ci95: tuple[float, float] | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)

    def as_json(self) -> dict[str, Any]:
        return {**self.extra, "value": self.value, "ci95": self.ci95}


@dataclass(frozen=True)
class Score:
    """The numbers of a candidate that passed every guardrail. All must be finite.

    Attributes:
        fitness: Higher is better.
        objectives, descriptors: By key, one for each of the evaluator's.
        metrics: JSON data, or NumPy's numbers and arrays.
        method: The record's `compute.method`.
        warnings: Reasons not to take the fitness at face value. Guardrails' own are added.
    """

    fitness: float
    objectives: Mapping[str, Measured]
    descriptors: Mapping[str, float]
    metrics: Mapping[str, Any]
    method: str
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class Trial(Generic[ConfigT]):
    """The circuits that a candidate built, with the settings to judge them by.

    Attributes:
        config: With the stage's overrides.
        artifacts: What each of `calls(config)` returned, still unchecked.
        seed: For every draw. An audit gets its own, which differs from the record's.
        stage: An audit's is `full`.
    """

    config: ConfigT
    artifacts: Sequence[Artifact]
    seed: int
    stage: Stage = "full"


class Scoring(ABC):
    """Scores one trial. Guardrails run in order, so each may rely on those before it."""

    @abstractmethod
    def guardrails(self) -> Sequence[Check]:
        """Lists the guardrails, without running any."""

    @abstractmethod
    def score(self) -> Score:
        """Returns the score. It is called only if no guardrail failed."""


class Auditing(ABC):
    """Checks one claimed record against a fresh trial."""

    @abstractmethod
    def checks(self) -> Iterable[Check]:
        """Yields the evaluator's own checks. Each is run before the next is taken."""

    @abstractmethod
    def conclude(self) -> tuple[float | None, Sequence[str]]:
        """Returns the audit's own fitness, if the checks got one, and notes on how."""


@dataclass(frozen=True, kw_only=True)
class Evaluator(Generic[ConfigT]):
    """One way to judge candidates.

    The server reads all but the last three attributes, which only workers use. So that the
    server starts quickly, the classes are named as `module:Class`, and imported on first use.

    Attributes:
        title, description, task, entry_signature: For the catalogue.
        version: Of the definition of the score.
        objectives: Quality first, cost second.
        descriptors: A search uses the first two.
        screen: The values that replace the config's at the quick `screen` stage.
        libraries: The packages whose versions a record names, beyond NumPy and qassay.
        calls: The arguments of each call of the entry.
        scoring: Its `Scoring` class, which is called with a trial.
        auditing: Its `Auditing` class, which is called with a trial and a claim.
        warm_up: Imports and compiles all that those need. It leaves no thread behind.
    """

    title: str
    description: str
    task: Literal["quantum_circuit", "stim_circuit"]
    entry_signature: str
    version: str = "1.0.0"
    objectives: Sequence[Objective]
    descriptors: Sequence[Descriptor]
    config: type[ConfigT]
    screen: Mapping[str, Any]
    libraries: Sequence[str] = ()
    calls: Callable[[ConfigT], Sequence[tuple[int, ...]]]
    scoring: str
    auditing: str
    warm_up: Callable[[], None]

    def config_at(self, stage: Stage, config: ConfigT) -> ConfigT:
        return config.overridden(self.screen) if stage == "screen" else config
