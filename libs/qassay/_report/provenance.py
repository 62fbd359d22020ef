"""Says how a job's numbers were got, as lines for a terminal and as rows of a page."""

import base64
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from qassay._display.wording import counted, listed
from qassay._report.contents import AnalysisContents
from qassay._views.base import Json
from qassay._views.provenance import (
    DataDescription,
    DataInput,
    Evidence,
    GateCosts,
    LossDescription,
    NoiseDescription,
    Provenance,
)
from qassay.analyses import records
from qassay_frontends.notebooks import place_name
from qassay_wire.observables import as_probability, term_count, with_few_digits
from qassay_wire.secrets import PLACEHOLDER, without_secrets
from qassay_wire.text import cut, labelled, warning_lines

_MAX_ASSIGNMENTS = 60
_MAX_PATHS = 40
_MAX_QUBITS = 16


class FactRow(NamedTuple):
    """One row of a page's list of facts. `style` says how its value is set."""

    name: str
    style: Literal["words", "code", "assignments"]
    value: str | list[str] | None


def provenance_lines(job: AnalysisContents) -> Iterator[str]:
    """Yields the last part of a printed result."""
    provenance, code, source = job.provenance, job.code, job.source
    if provenance.loss:
        yield from labelled("Loss", describe_loss(provenance.loss))
    elif job.uses_cost:
        yield from labelled("Observable", observable_text(provenance.observable))
    yield from labelled(
        "Circuit", "; ".join([counted(provenance.n_qubits, "qubit"), *provenance.notes])
    )
    on_device = _describe_placement(provenance.noise)
    if (costs := provenance.costs) and costs.depth is not None:
        counts = _gate_counts(costs) + (", as written" if on_device else "")
        yield from labelled("Gate costs", counts, *costs.notes)
    if on_device:
        yield from labelled("On the device", on_device)
    if provenance.data:
        yield from labelled("Data", describe_data(provenance.data))
    if inputs := unfilled_inputs(provenance):
        yield from labelled("Data inputs", *describe_inputs(inputs))
    found = [f"{one.part.capitalize()} {_origin(one, code)}" for one in provenance.evidence]
    for label, texts in (("Evidence", found), ("Assumptions", provenance.assumptions)):
        for place, text in enumerate(texts):
            yield from labelled("" if place else label, text)
    for label, text in _describe_files(source, provenance.unopened_files):
        yield from labelled(label, text)
    yield from labelled(
        "Run", f"qassay {provenance.kernel['qassay']}, seed {provenance.settings['seed']}"
    )
    if provenance.gpu:
        yield from labelled("GPU", f"{provenance.gpu['name']}, CuPy {provenance.gpu['cupy']}")
    yield from warning_lines(provenance.warnings)


def problem_facts(job: AnalysisContents) -> list[FactRow]:
    """Returns where the circuit, the cost and the weights came from, and the files."""
    facts = []
    for evidence in job.provenance.evidence:
        text = _origin(evidence, job.source["code"] if job.source else "")
        facts.append(FactRow(evidence.part.capitalize(), "words", text[0].upper() + text[1:]))
    files = _describe_files(job.source, job.provenance.unopened_files)
    if on_device := _describe_placement(job.provenance.noise):
        facts.append(FactRow("On the device", "words", on_device))
    if job.provenance.loss:
        facts.append(FactRow("Loss", "words", describe_loss(job.provenance.loss)))
    if job.provenance.data:
        facts.append(FactRow("Data", "words", describe_data(job.provenance.data)))
    return facts + [FactRow(label, "words", text) for label, text in files]


def provenance_facts(job: AnalysisContents) -> list[FactRow]:
    """Returns the time, settings, software and hashes of a job."""
    provenance = job.provenance
    began = provenance.created_at.replace("T", " ").replace("Z", " UTC")
    # The inputs have rows of their own, and data may have replaced the range in their setting.
    hidden = (records().keys() - job.results.keys() - job.errors.keys()) | {"inputs"}
    settings = {key: value for key, value in provenance.settings.items() if key not in hidden}
    versions = provenance.kernel | {"nuclei_protocol": None}
    gpu, costs, inputs = provenance.gpu, provenance.costs, unfilled_inputs(provenance)
    machine = f"{gpu['name']}, CuPy {gpu['cupy']}, CUDA {gpu['cuda_runtime']}" if gpu else "CPU"
    start = {name: float(f"{value:.4g}") for name, value in provenance.starting_point.items()}
    counts = [f"{_gate_counts(costs)}, counted as written.", *costs.notes] if costs else []
    noise = "" if provenance.noise else "noiseless, "
    has_observable = job.uses_cost and not provenance.loss
    facts = [
        FactRow("Run", "words", f"{began}, in {job.elapsed_ms / 1000:.1f} s"),
        FactRow(
            "Observable",
            "code",
            observable_text(provenance.observable, 600) if has_observable else "",
        ),
        FactRow("Script's params", "assignments", _assignments(provenance.params)),
        FactRow("Circuit notes", "words", cut("; ".join(provenance.notes), 1200)),
        FactRow("Gate costs", "words", " ".join(counts)),
        FactRow("Data inputs", "words", ". ".join(describe_inputs(inputs)) if inputs else ""),
        FactRow("Script's start", "assignments", _assignments(start)),
        FactRow("Settings", "assignments", _assignments(dict(_flattened(settings, "")))),
        FactRow("Software", "words", ", ".join(f"{k} {v}" for k, v in versions.items() if v)),
        FactRow("Hardware", "words", f"{machine}; {noise}in float64"),
        FactRow("Script SHA-256", "code", provenance.code_sha256),
        FactRow("Circuit SHA-256", "code", provenance.circuit_sha256),
        FactRow("Engine SHA-256", "code", provenance.analyses_fingerprint),
    ]
    return [fact for fact in facts if fact.value]


def grouped_facts(jobs: Mapping[str, AnalysisContents]) -> list[tuple[str, list[FactRow]]]:
    """Returns the facts that all the jobs share, and then each one's own under its label."""
    facts = {label: problem_facts(job) + provenance_facts(job) for label, job in jobs.items()}
    first = next(iter(facts.values()), [])
    shared = [fact for fact in first if all(fact in other for other in facts.values())]
    own = [(label, [one for one in found if one not in shared]) for label, found in facts.items()]
    return [group for group in [("Common to all", shared), *own] if group[1]]


def observable_text(text: str, width: int = 64) -> str:
    """Returns an observable with few digits, and if it is long, its first terms and their count."""
    probability = as_probability(text)
    shown = with_few_digits(probability or text)
    if probability or len(shown) <= width:
        return shown
    whole_terms = re.sub(r" [-+]( [^ ]*)?$", "", shown[:width])
    return f"{whole_terms} … ({counted(term_count(text), 'term')})"


def describe_loss(loss: LossDescription) -> str:
    """Says what a loss is, and what it is a function of."""
    readouts = listed([observable_text(text) for text in loss.readouts])
    weights = [cut(name, 40) for name in loss.classical_weights]
    if not loss.detail:
        return f"A formula in {readouts}" + (f", and in {listed(weights)}" if weights else "")
    return f"{loss.name.capitalize()}, from {readouts}: {cut(loss.detail, 300)}"


def describe_data(data: DataDescription) -> str:
    """Says how many rows there are, what each column fills, and what the labels are."""
    columns = (f"column {name}" if name.isdigit() else name for name in data.columns)
    pairs = zip(columns, data.inputs, strict=True)
    filled = [name if column == name else f"{cut(column, 40)} as {name}" for column, name in pairs]
    text = counted(data.row_count, "row") + (f" of {cut(data.name, 80)}" if data.name else "")
    if filled:
        text += f", with {cut(', '.join(filled), 240)}"
    if data.label is None:
        return text
    source = f" in {cut(data.label, 40)}" if data.label else ""
    kind = f"the classes {cut(', '.join(data.classes), 120)}" if data.classes else "amounts"
    return f"{text}. The labels{source} are {kind}"


def unfilled_inputs(provenance: Provenance) -> list[DataInput]:
    """Returns the inputs that no column of a data set fills."""
    filled = set(provenance.data.inputs if provenance.data else ())
    return [one for one in provenance.inputs if one.name not in filled]


def describe_inputs(inputs: Sequence[DataInput]) -> tuple[str, str]:
    """Returns their values, and what the analyses do with them."""
    parts = []
    for bounds, group in groupby(inputs, lambda found: found.range):
        members = list(group)
        if bounds:
            names = cut(", ".join(found.name for found in members), 48)
            parts.append("{} uniform in [{:.4g}, {:.4g})".format(names, *bounds))
        else:
            parts.append(cut(", ".join(f"{m.name} = {m.value:.6g}" for m in members), 72))
    effect = "They are left out of every mean and norm."
    if any(found.range for found in inputs):
        effect += " The algebra, landscape and training take one draw of them."
    return cut("; ".join(parts), 240), effect


def _origin(evidence: Evidence, code: str) -> str:
    """Says where one part of the problem came from. `code` is the script, if there was one.

    Examples:
        >>> _origin(Evidence(part="cost", origin="read", line=7, detail="H"), "")
        'read at line 7: H'
    """
    place = f" at {place_name(code, evidence.line)}" if evidence.line else ""
    detail = f": {cut(evidence.detail, 300)}" if evidence.detail else ""
    return f"{evidence.origin}{place}{detail}"


def _gate_counts(costs: GateCosts) -> str:
    gates = counted(costs.gates, "gate")
    if costs.depth is None:
        return gates
    return f"{gates}, {costs.two_qubit_gates:,} CX, depth {costs.depth:,}"


def _describe_placement(noise: NoiseDescription | None) -> str:
    """Says what runs on a device, and where. It is empty if the noise is of no device."""
    if not noise or noise.two_qubit_gate_count is None:
        return ""
    gates = counted(noise.two_qubit_gate_count, "two-qubit gate")
    if not noise.routed:
        return f"{gates}, on the qubits that the circuit names"
    ends = noise.physical_qubits
    qubits = ", ".join(map(str, ends[:_MAX_QUBITS])) + (", …" if ends[_MAX_QUBITS:] else "")
    return f"{gates} once compiled; the circuit's qubits end at {qubits}"


def _describe_files(source: Json | None, unopened: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yields a label and a sentence for each kind of file that a request has."""
    if not source:
        return
    files = {file["path"]: file["content"] for file in source.get("files", [])}
    withheld = [source.get("filename") or "the script"] if PLACEHOLDER in source["code"] else []
    if PLACEHOLDER in json.dumps(source.get("params")):
        withheld.append("params")
    withheld += [p for p, text in files.items() if PLACEHOLDER.encode() in base64.b64decode(text)]
    if files:
        yield "Attached", _list_paths(list(files))
    if unopened:
        yield "Not attached", f"{_list_paths(unopened)}, which the script names but did not open"
    if withheld:
        yield "Secrets", f"Withheld from {_list_paths(withheld)}. The script saw placeholders"


def _list_paths(paths: Sequence[str]) -> str:
    names = ", ".join(cut(path, 120) for path in paths[:_MAX_PATHS])
    return f"{names} and {len(paths) - _MAX_PATHS:,} more" if paths[_MAX_PATHS:] else names


def _flattened(settings: Json, prefix: str) -> Iterator[tuple[str, object]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        elif value not in (None, []):
            yield prefix + key, value


def _assignments(values: Json) -> list[str]:
    shown = []
    for key, value in list(values.items())[:_MAX_ASSIGNMENTS]:
        compact = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        shown.append(cut(without_secrets(f"{key}={compact}"), 120))
    if hidden := len(values) - len(shown):
        shown.append(f"and {hidden:,} more")
    return shown
