"""The client's side of `verify`."""

import hashlib
import os
from collections.abc import Sequence
from typing import Any

from qassay._calls.analyze import follow_job
from qassay._calls.arguments import Progress
from qassay._calls.connection import Connection
from qassay._results.analysis import Analysis
from qassay._results.comparison import Comparison
from qassay._results.verification import Difference, Verification
from qassay._verify import causes
from qassay._verify.causes import read
from qassay._verify.matching import MISSING, Json, Match, brief
from qassay.files.attachments import withhold_from_source
from qassay.files.saved import read_saved
from qassay.v1 import trainability_pb2 as pb
from qassay.v1.circuit_pb2 import Circuit
from qassay.v1.runner_pb2 import Source
from qassay_engine.errors import QassayError
from qassay_wire.premises import without_premises
from qassay_wire.protocol import from_json
from qassay_wire.values import checked_text

_LONGEST_LIE_SECONDS = 120


def verify(
    connection: Connection,
    result: Analysis | Comparison | str | os.PathLike[str],
    progress: Progress | None,
) -> Verification:
    """Reruns an analysis, or each analysis of a comparison."""
    claims = None
    if not isinstance(result, Analysis | Comparison):
        result, claims = _load(result)
    verification = Verification()
    if isinstance(result, Analysis):
        _Rerun(connection, result, progress).check(verification, "")
        return verification
    if not result.analyses:
        raise QassayError("invalid_file", "Every ansatz failed, so there is nothing to verify.")

    reruns = {label: _Rerun(connection, one, progress) for label, one in result.analyses.items()}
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


class _Rerun:
    """One saved analysis, with its request read and ready to send."""

    def __init__(
        self, connection: Connection, analysis: Analysis, progress: Progress | None
    ) -> None:
        self._connection, self._progress = connection, progress
        self._saved, self._stored = analysis.to_json(), analysis._request
        self._request = _read_request(self._stored)
        self._notes: list[str] = []
        if self._request.HasField("source"):
            withhold_from_source(self._request.source)
            # The script may have listed these, or asked whether they exist.
            unopened = read(self._saved, "provenance", "unopened_files")
            for path in unopened if isinstance(unopened, list) else []:
                self._request.source.files.add(path=checked_text(path, "unopened_files"))

    def check(self, verification: Verification, prefix: str) -> Analysis:
        """Adds to `verification`, with `prefix` before each path and remark."""
        saved, rerun = self._saved, self._run_anywhere()
        self._repeat_lie_bound(rerun)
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
        match = Match(
            saved, rerun, other_software=bool(changes), other_backend={before, now} != {"the CPU"}
        )
        differences = match.differences
        if differences:
            found = causes.likely_causes(saved, self._stored, rerun, differences)
            verification.causes += [prefix + cause for cause in found]
        else:
            changes += [f"it ran on {before}, and now on {now}"] * (before != now)
            self._notes += [f"Since it was saved, {'; '.join(changes)}."] * bool(changes)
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

    def _run_anywhere(self) -> Json:
        """The CPU draws the same points as a GPU, so a reader needs none to check a result."""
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

    def _repeat_lie_bound(self, rerun: Json) -> None:
        """No two runs get equally far in a time budget, so this one stops at the saved count."""
        saved, again = read(self._saved, "results", "lie"), rerun["results"].get("lie")
        reason, bound = read(saved, "reason"), read(saved, "dimension_lower_bound")
        if not (again and reason in ("time_budget", "memory_limit") and type(bound) is int):
            return
        if not 0 < bound <= again["max_dimension"]:
            return
        self._request.analyses[:] = [pb.ANALYSIS_LIE]
        self._request.settings.lie.max_dimension = bound
        self._request.settings.lie.time_budget_seconds = _LONGEST_LIE_SECONDS
        listed = self._run()["results"].get("lie")
        if read(listed, "reason") == "max_dimension":
            rerun["results"]["lie"] = listed | {
                "reason": reason,
                "max_dimension": again["max_dimension"],
            }
            self._notes.append(
                "The algebra's lower bound had been cut short by time or memory. It was listed "
                f"again, with more time, up to the saved {bound:,} elements."
            )


def _load(path: str | os.PathLike[str]) -> tuple[Analysis | Comparison, Json | None]:
    """Also returns a comparison's file as it is, because loading works out the finding anew."""
    saved = read_saved(path)
    if read(saved, "type") == "comparison":
        return Comparison._from_saved(saved, path), saved
    return Analysis._from_saved(saved, path), None


def _read_request(stored: Json) -> pb.AnalyzeRequest:
    rest = {key: value for key, value in stored.items() if key not in ("source", "circuit")}
    if isinstance(scaling := read(rest, "settings", "scaling"), dict):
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
    """Whether there was a GPU, and how much memory was free, are no part of a result."""
    provenance = message["provenance"]
    if isinstance(warnings := provenance.get("warnings"), list):
        provenance["warnings"] = [text for text in warnings if " the GPU" not in str(text)]
    for error in message["errors"].values():
        if read(error, "code") in causes.LIMIT_CODES:
            error.pop("message", None)
