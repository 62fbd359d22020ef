"""Carries out `Client.compare`: one job for each ansatz, all with the same settings."""

import contextlib
import itertools
import math
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, ValuesView
from functools import partial
from pathlib import Path
from typing import Any

from qassay._calls.analyze import analysis_names, plain_settings, text_without_circuit
from qassay._calls.arguments import AnalyzeOptions, Ansatz, Observable, Progress
from qassay._calls.functions import function_name, has_default_width, is_size_function
from qassay._results.analysis import Analysis
from qassay._results.comparison import Comparison
from qassay.analyses import ALL_ANALYSES
from qassay.files.job_inputs import is_ansatz_file
from qassay.files.source import read_raw_code
from qassay.v1.trainability_pb2 import Settings
from qassay_engine.errors import QassayError
from qassay_wire.protocol import from_json
from qassay_wire.sizes import widths_for

_MAX_ANSATZE = 64
_ANALYSES = ("gradients", "scaling", "lie", "training")
# An ansatz that needs a width gets the last of these, or a wider one if the observable needs it.
_WIDTHS = (4, 6, 8, 10)
# What `all` stands for in a comparison.
_EVERYTHING = (*ALL_ANALYSES, "budget", "training")
# An algebra that is not listed by then is large, and that is all that a comparison needs of it.
_LIE_SECONDS = 2


def compare(
    analyze: Callable[..., Analysis],
    ansatze: "Ansatz | Sequence[Ansatz] | Mapping[str, Ansatz]",
    observable: Observable,
    vary: Mapping[str, Iterable[Any]],
    options: AnalyzeOptions,
) -> Comparison:
    """Runs the jobs in turn, since each uses every core."""
    if isinstance(options.get("inputs"), Iterator):
        options["inputs"] = list(options["inputs"])
    widths = widths_for(text_without_circuit(observable), _WIDTHS)
    outcomes: dict[str, Analysis | QassayError] = {}
    for label, (ansatz, varied) in _entries(ansatze, vary).items():
        own = _options_for(ansatz, varied, options, widths)
        if progress := options.get("progress"):
            own["progress"] = partial(_labelled_progress, progress, label)
        try:
            outcomes[label] = analyze(ansatz, observable, **own)
        except QassayError as error:
            outcomes[label] = error
    comparison = Comparison(outcomes)
    if options.get("check", True) and not any(a.completed for a in comparison.analyses.values()):
        label, first = next(iter(outcomes.items()))
        fault = first if isinstance(first, QassayError) else next(iter(first.errors.values()))
        raise QassayError(fault.code, f"{label}: {fault.message}", fault.line, fault.column)
    return comparison


def _labelled_progress(progress: Progress, label: str, step: str, done: float, words: str) -> None:
    progress(step, done, f"{words} ({label})")


def _entries(
    ansatze: Any, vary: Mapping[str, Iterable[Any]]
) -> dict[str, tuple[Ansatz, dict[str, Any]]]:
    """Returns each ansatz with each choice of the varied params, by label."""
    if isinstance(ansatze, Mapping):
        named = [(str(label), ansatz) for label, ansatz in ansatze.items()]
    else:
        several = isinstance(ansatze, list | tuple | set | Iterator | ValuesView)
        listed = list(ansatze) if several else [ansatze]  # A circuit may be iterable too.
        named = list(zip(_names(listed), listed, strict=True))
    if lone := [k for k, v in vary.items() if isinstance(v, str) or not isinstance(v, Iterable)]:
        raise QassayError("invalid_request", f"`vary` needs a list of values for {lone[0]!r}.")
    choices = [list(values) for values in vary.values()]
    count = len(named) * math.prod(map(len, choices))
    if not 2 <= count <= _MAX_ANSATZE:
        raise QassayError(
            "invalid_request",
            f"A comparison takes 2 to {_MAX_ANSATZE} ansätze, and this has {count:,}. Give several "
            "files, or one with several values of a param, as in -p n_layers=2,4.",
        )
    entries = {}
    for (name, ansatz), values in itertools.product(named, itertools.product(*choices)):
        varied = dict(zip(vary, values, strict=True))
        words = [f"{key}={value}" for key, value in varied.items()]
        label = stem = " ".join([name, *words] if len(named) > 1 else words)
        for copy in itertools.count(2):
            if label not in entries:
                break
            label = f"{stem} ({copy})"
        entries[label] = ansatz, varied
    return entries


def _names(ansatze: Sequence[Ansatz]) -> list[str]:
    """Names a file by its stem, or its path if stems repeat, and a circuit by any name it has."""
    stems = Counter(Path(ansatz).stem for ansatz in ansatze if is_ansatz_file(ansatz))
    names = []
    for number, ansatz in enumerate(ansatze, 1):
        if is_ansatz_file(ansatz):
            names.append(Path(ansatz).stem if stems[Path(ansatz).stem] == 1 else os.fspath(ansatz))
        else:
            own = function_name(ansatz) if is_size_function(ansatz) else getattr(ansatz, "name", "")
            name = str(own)
            names.append(f"ansatz {number}" if re.fullmatch(r"(circuit-.*)?", name) else name)
    return names


def _is_resizable(ansatz: Ansatz) -> bool:
    """Returns whether the width may be changeable. OpenQASM must declare an integer for that."""
    if is_size_function(ansatz):
        return True
    if is_ansatz_file(ansatz):
        if Path(ansatz).suffix.lower() != ".qasm":
            return True
        with contextlib.suppress(QassayError):  # Its own job reports that.
            ansatz = read_raw_code(ansatz)
    constant = r"\b(const|input)\s+u?int\b"
    return isinstance(ansatz, str) and re.search(constant, ansatz) is not None


def _options_for(
    ansatz: Ansatz, varied: dict[str, Any], given: AnalyzeOptions, widths: Sequence[int]
) -> AnalyzeOptions:
    """Fills in a comparison's defaults, and runs the other analyses at the study's widest size."""
    options = given.copy()
    params = {**(given.get("params") or {}), **varied}
    settings = plain_settings(given.get("settings") or {})
    sizes = from_json(settings, Settings).scaling
    settings["lie"] = {"time_budget_s": _LIE_SECONDS, **(settings.get("lie") or {})}
    depth_key, resizable = sizes.layer_param or "n_layers", _is_resizable(ansatz)
    usual = [name for name in _ANALYSES if resizable or name != "scaling"]
    options["analyses"] = analysis_names(given.get("analyses", usual), _EVERYTHING)
    if resizable:
        size = {}
        if sizes.qubit_counts or sizes.depth:
            size["qubits"] = max(sizes.qubit_counts or widths)
        elif is_size_function(ansatz) and not has_default_width(ansatz):
            size["qubits"] = max(widths)
        if depth_key in varied and (sizes.depth or sizes.layer_counts):
            raise QassayError(
                "invalid_request",
                f"{depth_key} is varied, so the study cannot have one depth for all. Drop one.",
            )
        if sizes.layer_counts and not sizes.depth:
            size["layers"] = max(sizes.layer_counts)
        if size:
            settings["size"] = size | (settings.get("size") or {})
    options["params"], options["settings"], options["check"] = params, settings, False
    return options
