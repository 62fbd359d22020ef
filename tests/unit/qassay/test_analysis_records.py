"""How the client finds an analysis's record, and reads the kind of number that a result states."""

import json
import subprocess
import sys

import pytest

from qassay import Analysis, Comparison
from qassay.analyses import ALL_ANALYSES, records
from qassay.v1.trainability_pb2 import AnalysisResults
from support.sample_results import SAVED, words

NEW_MODULE = """
from qassay._views.base import View
from qassay.analyses.record import Remark, ResultRecord

class Purity(View):
    mean: float

RECORD = ResultRecord(
    view=Purity,
    text=lambda result, code: [f"The <purity> is {result.mean}."],
    findings=lambda result: [Remark("It is pure enough.")],
)
"""


def saved_results():
    """Returns the first format's message, which states no kind, with its points and gradients."""
    message = json.loads(SAVED.read_text())
    results = message["results"] = {k: message["results"][k] for k in ("gradients", "scaling")}
    return message, [*results["scaling"]["points"], results["gradients"]]


def test_every_analysis_of_the_api_has_a_record():
    assert set(records()) == set(AnalysisResults.DESCRIPTOR.fields_by_name)
    assert tuple(records())[:6] == ALL_ANALYSES


def test_one_module_adds_an_analysis(tmp_path):
    (tmp_path / "purity.py").write_text(NEW_MODULE)
    message, _ = saved_results()
    message["results"]["purity"] = {"mean": 0.5}
    (tmp_path / "r.json").write_text(json.dumps(message))
    code = """
import sys, qassay.analyses
assert "pydantic" not in sys.modules
qassay.analyses.__path__.append(".")
result = qassay.Analysis.load("r.json")
assert result.purity.mean == 0.5 and "The <purity> is 0.5." in repr(result)
result.report("r.html")
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    page = (tmp_path / "r.html").read_text()
    assert "The &lt;purity&gt; is 0.5." in page
    assert "Purity It is pure enough." in words(page)


@pytest.mark.parametrize(
    ("interval_kind", "kind"), [("truncation", "bounded"), ("bootstrap", "sampled")]
)
def test_an_old_result_gets_its_kind_and_saves_unchanged(interval_kind, kind):
    message, (first, *_, gradients) = saved_results()
    assert Analysis(message, {}).gradients.number_kind == "exact"
    first |= {"interval_kind": interval_kind, "variance_ci95": [0.1, 0.2]}
    gradients["interval"]["ppe_method"] = "pauli_propagation_bounded"
    gradients["interval_kind"] = interval_kind
    result = Analysis(message, {})
    assert result.gradients.number_kind == kind
    assert [point.number_kind for point in result.scaling.points[:2]] == [kind, "exact"]
    assert "number_kind" not in json.dumps(result.to_json())


@pytest.mark.parametrize("kind", ["approximate", "something_new", None])
@pytest.mark.parametrize("interval_kind", ["truncation", "bootstrap"])
def test_another_kind_never_reads_as_exact_bounded_or_sampled(kind, interval_kind):
    message, holders = saved_results()
    for holder in holders:
        holder |= {"number_kind": kind, "interval_kind": interval_kind, "engine_reason": ""}
    holders[0]["variance"] = None
    holders[-1]["per_parameter"][0] |= {"variance": None, "variance_ci95": [0, 0.1]}
    holders[-1]["finding"] = "Gradients are small at this size."
    message["results"]["scaling"] |= {"fits": [], "notes": []}
    analysis = Analysis(message, message["request"])
    for result in (analysis, Comparison({"a": analysis, "b": analysis})):
        text = f"{result!r} {words(result._repr_html_())}".lower()
        assert ("approximate:" if kind == "approximate" else "of unknown kind:") in text
        for claim in ("95%", "bounds", "upper bound", "≤", "sampled", "draws", "exact,", "(exact)"):
            assert claim not in text
