"""Reads untrusted Stim text, and checks all that can be checked without unrolling it."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import stim  # type: ignore[import-untyped]

from qassay_engine.errors import QassayError
from qassay_wire.text import without_byte_order_mark

MAX_NESTING = 32
MAX_INSTRUCTIONS = 2_000_000
MAX_TARGETS = 4_000_000
MAX_QUBIT_LAYERS = 8_000_000
MAX_MEASUREMENTS = 100_000
MAX_DETECTORS = 200_000
MAX_OBSERVABLES = 256

GATES = stim.gate_data()
ANNOTATIONS = {"TICK", "DETECTOR", "OBSERVABLE_INCLUDE", "QUBIT_COORDS", "SHIFT_COORDS", "REPEAT"}

_WITHOUT_NOISE_RULE = {"MPP", "MXX", "MYY", "MZZ", "MPAD", "SPP", "SPP_DAG"}
_TAG_OR_COMMENT = re.compile(r"\[[^\]\n]*\]|#.*")
_LINE = re.compile(r"\s*(\w+|\})(?:\((.*)\))?(.*)")


class StimLine(NamedTuple):
    """An instruction under its canonical name, or the `}` of a REPEAT. It runs `times` times."""

    name: str
    arguments: str | None
    targets: list[str]
    times: int


class StimListing(NamedTuple):
    """A circuit as written. `qubit_count` is its highest index plus one."""

    lines: list[StimLine]
    qubit_count: int


def refusal(message: str) -> QassayError:
    """Returns the error with which a guardrail refuses a circuit."""
    return QassayError("invalid_circuit", message)


def read_listing(text: str) -> StimListing:
    # Stim's parser recurses, and a deep enough text would overflow its stack.
    depth = 0
    for brace in re.findall("[{}]", _TAG_OR_COMMENT.sub("", text)):
        depth += 1 if brace == "{" else -1
        if depth > MAX_NESTING:
            raise refusal(f"REPEAT blocks may nest {MAX_NESTING} deep. Flatten the inner ones.")
    try:
        # Without the newline, Stim never finishes reading a tag that is left open.
        circuit = stim.Circuit(without_byte_order_mark(text) + "\n").without_tags()
    except (ValueError, IndexError) as error:
        raise refusal(f"Stim cannot read the circuit: {error!s:.300}") from None
    lines, times = [], [1]
    for match in filter(None, map(_LINE.match, str(circuit).splitlines())):
        line = StimLine(match[1], match[2], match[3].split(), times[-1])
        lines.append(line)
        if line.name == "REPEAT":
            times.append(line.times * int(line.targets[0]))
        elif line.name == "}":
            times.pop()
    return StimListing(lines, circuit.num_qubits)


def check_noiseless(listing: StimListing) -> None:
    for name, arguments, _, _ in listing.lines:
        gate = GATES.get(name)
        if gate and (arguments if gate.produces_measurements else gate.is_noisy_gate):
            raise refusal(
                f"{name}{f'({arguments:.60})' if arguments else ''} is noisy. "
                "Return a noiseless circuit: the evaluator adds the noise."
            )


def check_gates(listing: StimListing, allowed: Iterable[str]) -> None:
    used = {line.name for line in listing.lines} - {"}"}
    if others := used - {stim.gate_data(name).name for name in allowed}:
        raise refusal(f"`allowed_gates` does not include {', '.join(sorted(others))}.")
    if free := used & _WITHOUT_NOISE_RULE:
        raise refusal(
            f"The noise models have no rule for {', '.join(sorted(free))}, which would run free of "
            "noise. Use one- and two-qubit gates, and measure one qubit at a time."
        )


def check_size(listing: StimListing, max_qubits: int) -> None:
    if listing.qubit_count > max_qubits:
        raise refusal(
            f"The circuit spans {listing.qubit_count} qubits, and `max_qubits` is {max_qubits}. "
            "Use fewer, or number them without gaps."
        )
    runs: Counter[str] = Counter()
    targets = measurements = empty_loops = 0
    previous = ""
    for name, _, own_targets, times in listing.lines:
        if name == "}" and previous == "REPEAT":
            empty_loops += times  # Each pass of an empty loop counts as an instruction.
        elif name not in ("}", "REPEAT"):
            runs[name] += times
            targets += times * len(own_targets)
            if GATES[name].produces_measurements:
                measurements += times * len(own_targets)
        previous = name
    layers = min(runs["TICK"] + 1, sum(runs[name] for name in runs.keys() - ANNOTATIONS))
    for count, limit, what in (
        (runs.total() + empty_loops, MAX_INSTRUCTIONS, "instructions"),
        (targets, MAX_TARGETS, "targets"),
        (layers * listing.qubit_count, MAX_QUBIT_LAYERS, "qubits times layers"),
        (measurements, MAX_MEASUREMENTS, "measurements"),
        (runs["DETECTOR"], MAX_DETECTORS, "detectors"),
    ):
        if count > limit:
            shown = f"{count:,}" if count < 10**18 else "over 10^18"
            raise refusal(
                f"Unrolled, the circuit has {shown} {what}, and the limit is {limit:,}. Shorten it."
            )


def check_observables(listing: StimListing) -> None:
    measured = set()
    highest = -1
    for name, arguments, targets, _ in listing.lines:
        if name == "OBSERVABLE_INCLUDE" and arguments:
            index = int(float(arguments))
            highest = max(highest, index)
            if not all(target.startswith("rec") for target in targets):
                raise refusal(
                    f"Observable {arguments} has a Pauli target, which would be read free of "
                    "noise. Measure the qubit, and include the record."
                )
            if targets:
                measured.add(index)
    if highest < 0:
        raise refusal("The circuit has no observable. Declare one with OBSERVABLE_INCLUDE.")
    if len(measured) <= highest:
        empty = min(set(range(len(measured) + 1)) - measured)
        raise refusal(
            f"Observable {empty} has no measurement target. Number observables from 0 without "
            "gaps, and give each a record."
        )
    if len(measured) > MAX_OBSERVABLES:
        raise refusal(f"A circuit may have {MAX_OBSERVABLES} observables, not {len(measured)}.")
