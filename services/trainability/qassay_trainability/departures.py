"""Finds the ways in which a job answers another question than its request seems to ask."""

import difflib
from collections.abc import Iterator
from typing import NamedTuple

from qassay.v1.circuit_pb2 import Circuit
from qassay.v1.runner_pb2 import BuildCircuitResponse, Source
from qassay.v1.trainability_pb2 import AnalyzeRequest

_MAX_SUGGESTED_FROM = 1000
_MAX_NAMED = 3


class Departure(NamedTuple):
    """One such difference.

    Attributes:
        premise: A clause for the verdict's first sentence.
        warning: Sentences that say what to change.
    """

    premise: str
    warning: str


def departures_from(
    request: AnalyzeRequest, ansatz: Source | Circuit, built: BuildCircuitResponse, observable: str
) -> Iterator[Departure]:
    """Yields those that a built ansatz shows. `observable` is the request's, if it is used."""
    width = built.circuit.qubit_count
    operator_width = (request if observable.strip() else built).observable_qubit_count
    if operator_width not in (0, width) and not built.placed_observable:
        yield Departure(
            f"assuming that the {operator_width}-qubit observable is on the circuit's first qubits",
            f"The observable is an operator on {operator_width} qubits and the circuit has "
            f"{width}, so it may be measured on the wrong ones. After transpiling, use "
            "observable.apply_layout(circuit.layout).",
        )
    if isinstance(ansatz, Source):
        yield from _unused_params(ansatz, built)
    elif request.settings.size.ListFields() and not ansatz.reading.call:
        yield Departure(
            "at the circuit's own size",
            "A circuit has one size, so the setting size has no effect.",
        )


def _unused_params(source: Source, built: BuildCircuitResponse) -> Iterator[Departure]:
    known = {*built.sweepable_params, *built.settable}
    by_lower_case = {name[:64].lower(): name[:64] for name in sorted(known)[:_MAX_SUGGESTED_FROM]}
    unused = sorted(set(source.params) - known)
    named = " or ".join(name[:40] for name in unused[:_MAX_NAMED])
    for name in unused:
        near = difflib.get_close_matches(name[:64].lower(), by_lower_case)
        meant = " or ".join(by_lower_case[one] for one in near)
        yield Departure(
            f"though the script does not seem to use the value given for {named}",
            f"The script has no option or top-level constant {name}, and does not seem to read "
            f"params[{name!r}], so that value has no effect."
            + (f" Did you mean {meant}?" if near else ""),
        )
