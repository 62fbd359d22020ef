"""Builds the request of one trainability job from the arguments of `analyze`, and runs it."""

import contextlib
import os
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

import grpc

from qassay._calls.arguments import AnalyzeOptions, Ansatz, Observable, Progress
from qassay._calls.data_option import data_set, loss_name
from qassay._calls.functions import SizeFunction, is_size_function
from qassay._calls.noise_option import noise_settings
from qassay._calls.objects import SentCircuit, apply_circuit_layout, read_circuit_object
from qassay._calls.parameter_options import parameter_settings
from qassay._results.analysis import Analysis
from qassay.analyses import ALL_ANALYSES
from qassay.files.job_inputs import JobInputs, is_ansatz_file
from qassay.files.source import read_source, text_source
from qassay.v1 import trainability_pb2 as pb
from qassay.v1.trainability_pb2_grpc import TrainabilityServiceStub
from qassay_engine.errors import QassayError
from qassay_frontends import observable_to_text
from qassay_wire.protocol import from_json, json_keys, result_message, to_json
from qassay_wire.values import checked_text


def build_request(
    ansatz: Ansatz, observable: Observable, options: AnalyzeOptions
) -> pb.AnalyzeRequest:
    named = {key: options.get(key) for key in ("samples", "seed", "method")}
    named |= parameter_settings(options.get("init"), options.get("around"), options.get("inputs"))
    settings = plain_settings(options.get("settings") or {})
    settings |= {key: value for key, value in named.items() if value is not None}
    _check_keys(settings, pb.Settings.DESCRIPTOR, "")
    analyses = analysis_names(options.get("analyses", ["gradients"]), ALL_ANALYSES)
    request = from_json({"analyses": analyses, "settings": settings}, pb.AnalyzeRequest)
    if (noise := options.get("noise")) is not None:
        for field in ("model", "errors", "device"):
            request.settings.noise.ClearField(field)
        request.settings.noise.MergeFrom(noise_settings(noise))
    if options.get("data") is not None:
        request.data.CopyFrom(data_set(options["data"], options.get("label")))
    elif options.get("label") is not None:
        raise QassayError("invalid_request", "A label names a column of the data. Give the data.")
    if (loss := options.get("loss")) is not None:
        request.loss.name = loss_name(loss)
    params, variable = options.get("params"), options.get("circuit_variable")
    qubits: Sequence[object] = ()
    if isinstance(ansatz, str | os.PathLike):
        read: Any = read_source if is_ansatz_file(ansatz) else text_source
        request.source.CopyFrom(read(ansatz, params=params, circuit_variable=variable))
    elif variable or (params and not is_size_function(ansatz)):
        raise QassayError(
            "invalid_request",
            "`circuit_variable` is for scripts, and `params` for scripts and functions. Leave "
            "them out.",
        )
    else:
        circuit, qubits = _read_in_process(ansatz, observable, params or {}, request)
        request.circuit.CopyFrom(circuit)
        if not request.sizes:  # Otherwise each size has a layout of its own.
            observable = apply_circuit_layout(observable, circuit)
    text = "" if observable is None else observable_to_text(observable, qubits)
    # Errors point at a column of the caller's own text, so that is not trimmed.
    own = observable if isinstance(observable, str) else text
    request.observable = checked_text(own, "observable") if text else ""
    request.observable_qubit_count = getattr(observable, "num_qubits", 0)
    return request


def text_without_circuit(observable: Observable) -> str:
    """Returns an observable's text, or "" if it can only be read with its circuit."""
    with contextlib.suppress(QassayError):  # Each job reports a fault of its own.
        return "" if observable is None else observable_to_text(observable)
    return ""


def _read_in_process(
    ansatz: Any, observable: Observable, params: Mapping[str, Any], request: pb.AnalyzeRequest
) -> SentCircuit:
    """Returns an object's or a function's circuit, and adds a function's study to the request."""
    if not is_size_function(ansatz):
        return read_circuit_object(ansatz, None, observable)
    text = text_without_circuit(observable)
    function = SizeFunction(ansatz, request.settings, params, text, observable)
    if pb.ANALYSIS_SCALING in request.analyses or not request.analyses:
        request.sizes.extend(function.study())
    return function.main_circuit(at_any_size=set(request.analyses) == {pb.ANALYSIS_SCALING})


def analysis_names(given: Sequence[str], everything: Sequence[str]) -> list[str]:
    """Returns one name or several as a list, with `everything` in place of `all`."""
    names = [given] if isinstance(given, str) else given
    return [one for name in names for one in (everything if name == "all" else [name])]


def plain_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a copy with lists in place of ranges and NumPy's arrays."""
    plain = dict(settings)
    for key, value in plain.items():
        if isinstance(value, Mapping):
            plain[key] = plain_settings(value)
        elif isinstance(value, range):
            plain[key] = list(value)
        elif hasattr(value, "tolist"):
            plain[key] = value.tolist()
    return plain


def follow_job(
    channel: grpc.Channel,
    request: pb.AnalyzeRequest,
    progress: Progress | None,
    check: bool,
    inputs: Sequence[JobInputs] = (),
) -> Analysis:
    """Runs the job to its end.

    Args:
        check: Whether a job without any result raises its first error.
        inputs: The files that the result must never be saved over.
    """
    for response in TrainabilityServiceStub(channel).Analyze(request):
        if progress and response.HasField("progress"):
            step = to_json(response.progress)
            progress(step["analysis"], step["fraction"], step["message"])
    if check and not response.result.results.ListFields():
        _, error = min(response.result.errors.items())
        raise QassayError(error.code, error.message)
    kept = _request_json(request)
    if unopened := set(response.result.provenance.unopened_files):
        kept["source"]["files"] = [f for f in kept["source"]["files"] if f["path"] not in unopened]
    return Analysis(result_message(uuid.uuid4().hex, response.result), kept, inputs)


def _request_json(request: pb.AnalyzeRequest) -> dict[str, Any]:
    """Returns JSON with the ansatz under its own key, since a source has a `circuit` key too."""
    member = request.WhichOneof("ansatz") or "source"
    rest = pb.AnalyzeRequest()
    rest.CopyFrom(request)
    rest.ClearField(member)
    return {member: to_json(getattr(request, member)), **to_json(rest)}


def _check_keys(settings: Mapping[str, Any], descriptor: Any, prefix: str) -> None:
    """Refuses an unknown setting, which is probably a typo, and which the protocol would ignore."""
    fields = json_keys(descriptor)
    groups = {name: field.message_type for name, field in fields.items() if field.message_type}
    for key, value in settings.items():
        if key not in fields:
            meant = [f"{name}.{key}" for name, group in groups.items() if key in json_keys(group)]
            known = ", ".join(prefix + name for name in meant or fields)
            raise QassayError(
                "invalid_request", f"There is no setting {prefix}{key}. Choose from {known}."
            )
        for item in value if isinstance(value, list | tuple) else [value]:
            if key in groups and isinstance(item, Mapping):
                _check_keys(item, groups[key], f"{prefix}{key}.")
