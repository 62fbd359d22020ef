"""Sends a saved result's request again, and collects how the new result differs."""

import contextlib
import functools
import hashlib
import os
from collections.abc import Sequence
from typing import Any

from qassay._calls.analyze import follow_job
from qassay._calls.arguments import Progress
from qassay._calls.connection import Connection
from qassay._results.analysis import Analysis
from qassay._results.comparison import Comparison
from qassay._results.migration import migrated
from qassay._results.verification import Difference, Verification
from qassay._verify import causes
from qassay._verify.matching import MISSING, MessageMatch, brief
from qassay._views.base import Json, nested
from qassay.analyses import records
from qassay.files.attachments import withhold_from_source
from qassay.files.saved import read_saved
from qassay.v1 import trainability_pb2 as pb
from qassay.v1.circuit_pb2 import Circuit
from qassay.v1.runner_pb2 import Source
from qassay_engine.errors import QassayError
from qassay_wire.limits import LIMIT_CODES
from qassay_wire.premises import without_premises
from qassay_wire.protocol import from_json
from qassay_wire.values import checked_text


def verify(
    connection: Connection,
    result: Analysis | Comparison | str | os.PathLike[str],
    progress: Progress | None,
) -> Verification:
    """Reruns an analysis, or each analysis of a comparison."""
    claims = None
    if not isinstance(result, Analysis | Comparison):
        # Loading a comparison works out a new finding, so what it claimed is taken from its JSON.
        claims = read_saved(result)
        kind = Comparison if nested(claims, "type") == "comparison" else Analysis
        result = kind._from_saved(claims, result)
    verification = Verification()
    if isinstance(result, Analysis):
        _AnalysisRerun(connection, result, progress).check(verification, "")
        return verification
    if not result.analyses:
        raise QassayError("invalid_file", "Every ansatz failed, so there is nothing to verify.")

    reruns = {
        label: _AnalysisRerun(connection, one, progress) for label, one in result.analyses.items()
    }
    outcomes: dict[str, Analysis | QassayError] = {}
    for label in result.labels:
        if label in reruns:
            outcomes[label] = reruns[label].check(verification, f"{label}: ")
        else:
            outcomes[label] = result.errors[label]
            verification.notes.append(f"{label} had failed and has no request, so was not rerun.")
    claims, again = claims or _conclusions(result), _conclusions(Comparison(outcomes))
    changed = [
        Difference(key, brief(claims.get(key, MISSING)), again[key])
        for key in again
        if claims.get(key, MISSING) != again[key]
    ]
    if changed and verification.holds:
        verification.causes.append(
            "The ranking does not follow from the analyses. The file was edited, or written by a "
            "release that ranks in another way."
        )
    verification.differences[:0] = changed
    return verification


def _conclusions(comparison: Comparison) -> Json:
    return {"winner": comparison.winner, "finding": comparison.finding}


class _AnalysisRerun:
    """One saved analysis, with its request read and ready to send."""

    def __init__(
        self, connection: Connection, analysis: Analysis, progress: Progress | None
    ) -> None:
        self._connection, self._progress = connection, progress
        self._saved, self._stored = analysis.to_json(), analysis._request
        self._request = _read_request(self._stored)
        _keep_recorded_sizes(self._request.settings.scaling, self._saved)
        self._notes: list[str] = []
        if self._request.HasField("source"):
            withhold_from_source(self._request.source)
            # The script may have listed these, or asked whether they exist.
            unopened = nested(self._saved, "provenance", "unopened_files")
            for path in unopened if isinstance(unopened, list) else []:
                self._request.source.files.add(path=checked_text(path, "unopened_files"))

    def check(self, verification: Verification, prefix: str) -> Analysis:
        """Reruns the job, and adds what it finds to `verification` with `prefix` before each."""
        saved, rerun = self._saved, self._run_on_any_backend()
        self._repeat_where_needed(rerun)
        self._restore_withheld(rerun)
        premises = [] if "premises" in saved["provenance"] else rerun["provenance"]["premises"]
        if premises:
            rerun = _without_premises(rerun, premises)
            self._notes.append(
                "The saved findings do not say what they rest on. They hold only "
                f"{' and '.join(premises)}."
            )
        changes = causes.software_changes(saved, rerun)
        before, now = causes.hardware(saved), causes.hardware(rerun)
        for message in (saved, rerun):
            _drop_remarks_on_the_machine(message)
            message["results"] = migrated(message["results"])
        match = MessageMatch(
            saved, rerun, other_software=bool(changes), other_backend={before, now} != {"the CPU"}
        )
        differences = match.differences
        if differences:
            paths = [one.path for one in differences]
            found = causes.likely_causes(saved, self._stored, rerun, paths)
            verification.causes += [prefix + cause for cause in found]
        else:
            if before != now:
                changes.append(f"it ran on {before}, and now on {now}")
            if changes:
                self._notes.append(f"Since it was saved, {'; '.join(changes)}.")
        if match.new_fields:
            self._notes.append(f"The saved result lacks {', '.join(match.new_fields)}.")
        if failed := [name for name in rerun["errors"] if name in saved["errors"]]:
            self._notes.append(f"These analyses failed in both runs: {', '.join(failed)}.")
        verification.differences += [one._replace(path=prefix + one.path) for one in differences]
        verification.notes += [prefix + note for note in self._notes]
        verification.number_count += match.number_count
        verification.largest_deviation = max(
            verification.largest_deviation, match.largest_deviation
        )
        return Analysis(rerun, self._stored)

    def _run(self) -> Json:
        with self._connection.channel("runner", "trainability") as channel:
            return follow_job(channel, self._request, self._progress, False).to_json()

    def _run_on_any_backend(self) -> Json:
        """Falls back from a missing GPU to the CPU, which draws the same points."""
        try:
            return self._run()
        except QassayError as error:
            wants_gpu = self._request.settings.backend == pb.BACKEND_CUPY
            if not (wants_gpu and error.code == "backend_unavailable"):
                raise
        self._request.settings.backend = pb.BACKEND_NUMPY
        rerun = self._run()
        rerun["provenance"]["settings"]["backend"] = "cupy"
        return rerun

    def _restore_withheld(self, rerun: Json) -> None:
        """Makes a rerun echo a saved request that had secrets, and so was not sent as it is."""
        if "source" not in self._stored:
            return
        stored, sent = from_json(self._stored["source"], Source), self._request.source
        if stored.code != sent.code:
            rerun["provenance"]["code_sha256"] = hashlib.sha256(stored.code.encode()).hexdigest()
        for name, value in stored.params.items():
            if value != sent.params[name]:
                rerun["provenance"]["params"][name] = self._stored["source"]["params"][name]

    def _repeat_where_needed(self, rerun: Json) -> None:
        """Lets each analysis replace a result that is not fit to compare with the saved one."""
        for name, record in records().items():
            if result := rerun["results"].get(name):
                saved = nested(self._saved, "results", name)
                run_again = functools.partial(self._run_alone, name)
                if repeated := record.verification.repeat(saved, result, run_again):
                    rerun["results"][name], note = repeated
                    self._notes.append(note)

    def _run_alone(self, name: str, changed_settings: Json) -> Any:
        self._request.analyses[:] = [pb.Analysis.Value(f"ANALYSIS_{name.upper()}")]
        for key, value in changed_settings.items():
            setattr(getattr(self._request.settings, name), key, value)
        return self._run()["results"].get(name)


def _read_request(stored: Json) -> pb.AnalyzeRequest:
    rest = {key: value for key, value in stored.items() if key not in ("source", "circuit")}
    if isinstance(scaling := nested(rest, "settings", "scaling"), dict):
        # Sizes that were never given are stored as empty lists, which a request may not hold.
        given = {key: value for key, value in scaling.items() if value != []}
        rest["settings"] = rest["settings"] | {"scaling": given}
    try:
        request = from_json(rest, pb.AnalyzeRequest)
        if "source" in stored:
            request.source.CopyFrom(from_json(stored["source"], Source))
        else:
            request.circuit.CopyFrom(from_json(stored.get("circuit"), Circuit))
    except QassayError as error:
        raise QassayError(
            "invalid_file", f"The saved request is damaged: {error.message}"
        ) from None
    request.validate_only = False
    return request


def _keep_recorded_sizes(scaling: pb.ScalingSettings, saved: Json) -> None:
    """Asks for a study's own sizes if it did not choose them, as one without `shots` did not."""
    study = nested(saved, "results", "scaling")
    with contextlib.suppress(KeyError, TypeError, ValueError):  # The file may have any shape.
        if any("shots" in point for point in study["points"]):
            return
        if not scaling.qubit_counts:
            scaling.qubit_counts.extend(saved["provenance"]["settings"]["scaling"]["qubits"])
        if not (scaling.layer_counts or scaling.depth or study.get("ignores_depth")):
            scaling.layer_counts.extend({point["n_layers"] for point in study["points"]})


def _without_premises(message: Json, premises: Sequence[str]) -> Json:
    """Returns a result in the words of a file that was saved before findings had premises."""

    def reworded(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: reworded(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(reworded, value))
        return without_premises(value, premises) if isinstance(value, str) else value

    provenance = message["provenance"] | {"premises": []}
    return message | {"results": reworded(message["results"]), "provenance": provenance}


def _drop_remarks_on_the_machine(message: Json) -> None:
    """Removes the words on a GPU or on free memory, which are no part of a result."""
    provenance = message["provenance"]
    if isinstance(warnings := provenance.get("warnings"), list):
        provenance["warnings"] = [text for text in warnings if " the GPU" not in str(text)]
    for error in message["errors"].values():
        if nested(error, "code") in LIMIT_CODES:
            error.pop("message", None)
