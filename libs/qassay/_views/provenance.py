"""Typed views of how a job's numbers were got."""

from typing import Any, Literal

from pydantic import Field

from qassay._views.base import Interval, View


class Evidence(View):
    """Where one part of the problem came from.

    Attributes:
        part: The circuit, the cost, which parameters are weights, or the noise.
        origin: `given` by the request or `nuclei_observable`, `read` from the script, or `assumed`.
        line: The line of the script that shows it, if one does.
        cell, cell_line: In a notebook, that line's cell and its number there.
        detail: A few words on what was found, and on how it was checked.
    """

    part: Literal["circuit", "cost", "weights", "noise"]
    origin: Literal["given", "read", "assumed"]
    line: int | None
    cell: int | None = None
    cell_line: int | None = None
    detail: str


class GateCosts(View):
    """What the circuit costs to run, as it is written. A count past 2^53 is None.

    Attributes:
        weights: The parameters that are not data inputs.
        gates: The gates, once blocks are expanded.
        two_qubit_gates: A number of CX gates that suffices to build them.
        depth, two_qubit_depth: The longest path, with and without one-qubit gates.
        notes: How raw unitaries and prepared states were counted.
    """

    weights: int
    gates: int
    two_qubit_gates: int | None
    depth: int | None
    two_qubit_depth: int | None
    notes: list[str]


class DataInput(View):
    """A parameter that holds data.

    Attributes:
        name: The parameter's.
        value: Its fixed value, or the one draw that the algebra, landscape and training take.
        range: What the other analyses draw it from. None if it is fixed.
    """

    name: str
    value: float
    range: Interval | None


class DataDescription(View):
    """The rows that fill the circuit's inputs.

    Attributes:
        name: The file's, if they came from one.
        row_count: How many there are.
        columns, inputs: The name of each feature, and the parameter that it fills.
        label: The name of the labels' column. None without labels.
        classes: The distinct labels, if they name classes.
        sha256: A hash of the features and the labels.
    """

    name: str
    row_count: int
    columns: list[str]
    inputs: list[str]
    label: str | None
    classes: list[str]
    sha256: str


class LossDescription(View):
    """The loss that stands in place of an observable's mean.

    Attributes:
        name, detail: What it is called, and for a usual one how it follows from the readouts.
        readouts: The first few observables that each row measures.
        classical_weights: The weights that turn no gate, such as a bias.
        sha256: A hash of its formulas and its rows.
    """

    name: str
    detail: str
    readouts: list[str]
    classical_weights: list[str]
    sha256: str


class NoiseDescription(View):
    """The noise that a job ran under.

    Attributes:
        clause: Words such as `under the noise of fake:torino`. Empty if there are only shots.
        channel_count: The channels in the noisy circuit, readout errors included.
        shots: The shots that estimate each cost, or 0 for exact values.
        device, routed: The device, if any, and whether the circuit had to be compiled for it.
        physical_qubits: On a device, the qubit at which each of the circuit's own ends.
        two_qubit_gate_count: On a device, the two-qubit gates that run.
        shot_seconds: On a device, one shot's gates, its readout and the wait before the next.
    """

    clause: str
    channel_count: int
    shots: int
    device: str | None
    routed: bool
    physical_qubits: list[int]
    two_qubit_gate_count: int | None
    shot_seconds: float | None


class Provenance(View):
    """How a job's numbers were got.

    Attributes:
        observable: Its canonical text, which past 500,000 characters is abbreviated.
        n_qubits: The circuit's full width.
        params, settings: The script's `params`, and every setting after defaults and clamps.
        kernel: The version of each package, by name.
        code_sha256, circuit_sha256, analyses_fingerprint: Hashes of the script, the circuit and the
            engine's source.
        backend, gpu: `numpy` for the CPU or `cupy`, and the card if one was used.
        costs: What the circuit costs to run.
        inputs: The parameters that the script or the request marks as data.
        data: The rows that fill them, if any do.
        loss: The loss over those rows. `observable` is then its first readout.
        noise: What it ran under, if anything.
        evidence: Where the circuit, the cost, the weights and any noise came from.
        assumptions: What was guessed, chosen, replaced or cut short.
        premises: The clauses that each finding's first sentence carries.
        starting_point: Where the script starts each weight, by name and in order, if that is known.
        unopened_files: The files sent with the script that it did not open. They are not saved.
        created_at: When the job began, in ISO 8601 UTC.
        notes: What was dropped, expanded or chosen in reading the ansatz.
        warnings: Signs that the ansatz or observable is not what its author meant.
    """

    observable: str
    n_qubits: int
    params: dict[str, Any]
    settings: dict[str, Any]
    kernel: dict[str, str | None]
    code_sha256: str | None
    circuit_sha256: str
    analyses_fingerprint: str
    backend: str
    gpu: dict[str, str] | None = None
    costs: GateCosts | None = None
    inputs: list[DataInput] = Field(default_factory=list)
    data: DataDescription | None = None
    loss: LossDescription | None = None
    noise: NoiseDescription | None = None
    evidence: list[Evidence] = Field(default_factory=list)
    assumptions: list[str] = Field(default_factory=list)
    premises: list[str] = Field(default_factory=list)
    starting_point: dict[str, float] = Field(default_factory=dict)
    unopened_files: list[str] = Field(default_factory=list)
    created_at: str
    notes: list[str]
    warnings: list[str]
