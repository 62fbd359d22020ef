"""The fault distance: the fewest errors that flip an observable and fire no detector.

Every search is limited by counted work, so the answer does not depend on the machine or its load.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import stim  # type: ignore[import-untyped]

from qassay_discovery.evaluators.qec_memory.searches import (
    Mechanism,
    SearchBudget,
    SearchLimitError,
    search_errors,
    shortest_path,
)

SEARCH_WORK = 60_000_000
CONFIRM_WORK = 600_000_000

_PATH_WORK = 50_000_000
_MAX_SEARCH_WIDTH = 8
_SMALL_DISTANCE = 5


class FaultDistance(NamedTuple):
    """What the searches found.

    Attributes:
        weight: Of the lightest undetected logical error found, if any was.
        method: The protocol's name for how far the search got: `exact_search` or
            `graphlike_after_exact_overrun` up to d = 5, `graphlike+pruned+exact` or
            `graphlike+pruned` above, and `exact_confirm`.
        proof: What shows that no error is lighter, or None if the distance is unverified. They are
            tried in this order: `shortest_paths`, if every error fires at most two detectors;
            `sector_bound`, as for surface codes; `exhaustive_search`; and `bounded_search`, in
            which no more detectors fire at once than one error can fire.
    """

    weight: int | None
    method: str
    proof: str | None


def find_distance(
    model: stim.DetectorErrorModel, d: int, *, confirm: bool = False
) -> FaultDistance:
    """Returns the fault distance of a decomposed error model that should have distance `d`."""
    errors, edges = read_errors(model)
    return distance_among([*errors], edges, model.num_observables, d, confirm=confirm)


def distance_among(
    errors: list[Mechanism],
    edges: list[Mechanism],
    observable_count: int,
    d: int,
    *,
    confirm: bool = False,
    enough: float = math.inf,
) -> FaultDistance:
    """Returns the fault distance of some errors, or `enough` if none lighter is found.

    Args:
        edges: What the errors decompose into. They only choose where a bound is sought.
    """
    width = max((len(error.detectors) for error in errors), default=0)
    exact, inexact = ("exact_search", "graphlike_after_exact_overrun")
    if d > _SMALL_DISTANCE:
        exact, inexact = ("graphlike+pruned+exact", "graphlike+pruned")

    weight = enough

    def found(method: str, proof: str | None) -> FaultDistance:
        if weight == math.inf:
            return FaultDistance(None, method, None)
        return FaultDistance(int(weight), method, proof)

    with suppress(SearchLimitError):
        budget = SearchBudget(_PATH_WORK)
        graphlike = [error for error in errors if len(error.detectors) <= 2]
        for observable in range(observable_count):
            weight = shortest_path(graphlike, observable, weight, budget)
        if width <= 2:
            return found(exact, "shortest_paths")
        if all(
            _sector_bound(errors, edges, observable, weight, budget) == weight
            for observable in range(observable_count)
        ):
            return found(exact, "sector_bound")

    attempts = [(exact, min(width, _MAX_SEARCH_WIDTH), SEARCH_WORK)]
    if confirm:
        attempts.append(("exact_confirm", width, CONFIRM_WORK))
    method = inexact
    for name, limit, work in attempts:
        try:
            weight = search_errors(errors, weight, SearchBudget(work), limit)
        except SearchLimitError:
            if d > _SMALL_DISTANCE and name == exact:
                with suppress(SearchLimitError):
                    weight = search_errors(errors, weight, SearchBudget(work), limit, growth=False)
            continue
        method = name
        # The bound on the detectors that fire along the way can hide a lighter error.
        with suppress(SearchLimitError):
            weight = search_errors(errors, weight, SearchBudget(work // 4), math.inf)
            return found(method, "exhaustive_search")
        if limit == width and weight < math.inf:
            return found(method, "bounded_search")
    return found(method, None)


def read_errors(model: stim.DetectorErrorModel) -> tuple[dict[Mechanism, float], list[Mechanism]]:
    """Returns the distinct errors with their chances, and the edges that they decompose into."""
    edges: dict[str, Mechanism] = {}
    errors: dict[Mechanism, float] = defaultdict(float)
    for line in str(model.flattened()).splitlines():
        if not line.startswith("error"):
            continue
        detectors: frozenset[int] = frozenset()
        observables = 0
        chance, _, parts = line.removeprefix("error(").partition(") ")
        for part in parts.split(" ^ "):
            if part not in edges:
                targets = part.split()
                edges[part] = Mechanism(
                    frozenset(int(target[1:]) for target in targets if target[0] == "D"),
                    sum(1 << int(target[1:]) for target in targets if target[0] == "L"),
                )
            detectors ^= edges[part].detectors
            observables ^= edges[part].observables
        errors[Mechanism(detectors, observables)] += float(chance)
    return dict(errors), [*edges.values()]


def _sector_bound(
    errors: list[Mechanism],
    edges: list[Mechanism],
    observable: int,
    below: float,
    budget: SearchBudget,
) -> float:
    """Returns a lower bound, at most `below`, on the errors needed to flip an observable unseen.

    An error that no detector sees is also unseen by any subset of them. So the choice of subset
    cannot make the bound wrong, and where errors are edges within it, the bound is a shortest path.
    """
    budget.spend(len(errors))
    sector = reachable(edges, (edge for edge in edges if edge.observables >> observable & 1))
    projected = {Mechanism(error.detectors & sector, error.observables) for error in errors}
    if any(len(error.detectors) > 2 for error in projected):
        return 0
    return shortest_path(projected, observable, below, budget)


def reachable(edges: list[Mechanism], seeds: Iterable[Mechanism]) -> set[int]:
    """Returns the detectors that a chain of edges links to one of `seeds`."""
    neighbours = defaultdict(list)
    for edge in edges:
        for detector in edge.detectors:
            neighbours[detector].append(edge.detectors)
    reached: set[int] = set()
    frontier = {detector for seed in seeds for detector in seed.detectors}
    while frontier:
        reached |= frontier
        frontier = {b for a in frontier for ends in neighbours[a] for b in ends} - reached
    return reached
