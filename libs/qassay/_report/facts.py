"""A result's provenance, as rows of a page."""

import json
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from qassay._report.estimates import Json
from qassay._report.files import describe_files
from qassay._report.wording import counted, describe_evidence, describe_inputs
from qassay._results.provenance import DataInput
from qassay._results.views import Evidence
from qassay_wire.secrets import without_secrets
from qassay_wire.text import cut

_MAX_ASSIGNMENTS = 60
_OWN_SETTINGS = {"scaling", "lie", "expressibility", "entanglement", "landscape", "training"}


class Fact(NamedTuple):
    name: str
    kind: Literal["words", "code", "assignments"]
    value: str | list[str]


def problem_facts(message: Json, source: Json | None) -> list[Fact]:
    """Returns where the circuit, the cost and the weights came from, and the files."""
    facts = []
    for found in message["provenance"].get("evidence", []):
        text = describe_evidence(Evidence(**found), source["code"] if source else "")
        part, _, rest = text.partition(" ")
        facts.append(Fact(part, "words", rest[:1].upper() + rest[1:]))
    files = describe_files(source, message["provenance"].get("unopened_files", []))
    return facts + [Fact(label, "words", text) for label, text in files]


def provenance_facts(message: Json) -> list[Fact]:
    provenance = message["provenance"]
    began = provenance["created_at"].replace("T", " ").replace("Z", " UTC")
    unused = _OWN_SETTINGS - message["results"].keys() - message["errors"].keys()
    settings = {key: value for key, value in provenance["settings"].items() if key not in unused}
    versions = provenance["kernel"] | {"nuclei_protocol": None}
    gpu, inputs = provenance.get("gpu"), [DataInput(**one) for one in provenance.get("inputs", [])]
    machine = f"{gpu['name']}, CuPy {gpu['cupy']}, CUDA {gpu['cuda_runtime']}" if gpu else "CPU"
    start = provenance.get("starting_point", {})
    facts = [
        Fact("Run", "words", f"{began}, in {message['elapsed_ms'] / 1000:.1f} s"),
        Fact("Observable", "code", cut(provenance["observable"], 600)),
        Fact("Script's params", "assignments", _assignments(provenance["params"])),
        Fact("Circuit notes", "words", cut("; ".join(provenance["notes"]), 1200)),
        Fact("Gate costs", "words", _costs(provenance.get("costs"))),
        Fact("Data inputs", "words", ". ".join(describe_inputs(inputs)) if inputs else ""),
        Fact("Script's start", "assignments", _assignments(_rounded(start))),
        Fact("Settings", "assignments", _assignments(dict(_flattened(settings, "")))),
        Fact("Software", "words", ", ".join(f"{k} {v}" for k, v in versions.items() if v)),
        Fact("Hardware", "words", f"{machine}; noiseless, in float64"),
        Fact("Script SHA-256", "code", provenance["code_sha256"]),
        Fact("Circuit SHA-256", "code", provenance["circuit_sha256"]),
        Fact("Engine SHA-256", "code", provenance["analyses_fingerprint"]),
    ]
    return [fact for fact in facts if fact.value]


def grouped_facts(facts: Mapping[str, list[Fact]]) -> list[tuple[str, list[Fact]]]:
    """Returns what all the results share, and then each one's own facts under its label."""
    first, *others = facts.values()
    shared = [fact for fact in first if all(fact in other for other in others)]
    own = [(label, [one for one in found if one not in shared]) for label, found in facts.items()]
    return [group for group in [("Common to all", shared), *own] if group[1]]


def _rounded(point: Mapping[str, float]) -> Json:
    return {name: float(f"{value:.4g}") for name, value in point.items()}


def _costs(costs: Json | None) -> str:
    if not costs:
        return ""
    sizes = [counted(costs["gates"], "gate")]
    if costs["depth"] is not None:
        sizes += [f"{costs['two_qubit_gates']:,} CX", f"depth {costs['depth']:,}"]
    return " ".join([f"{', '.join(sizes)}, counted as written.", *costs["notes"]])


def _flattened(settings: Json, prefix: str) -> Iterator[tuple[str, object]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        elif value not in (None, []):
            yield prefix + key, value


def _compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _assignments(values: Json) -> list[str]:
    shown = [
        cut(without_secrets(f"{key}={_compact(value)}"), 120)
        for key, value in list(values.items())[:_MAX_ASSIGNMENTS]
    ]
    return shown + [f"and {len(values) - len(shown):,} more"] * (len(values) > len(shown))
