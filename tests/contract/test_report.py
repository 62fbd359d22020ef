import json
import re
import subprocess
import sys

import numpy as np
import pytest
from qiskit.circuit import Parameter, ParameterVector, QuantumCircuit
from typer.testing import CliRunner

import qassay
from qassay_cli.main import app
from qassay_cli.outputs import AnalysisOutputs
from support.sample_results import (
    PRODUCT_SCRIPT,
    QUICK,
    SAVED,
    analyze,
    client_of,
    compared,
    edited,
    marked_up,
    words,
)


@pytest.fixture
def page(tmp_path):
    def write(result):
        result.report(tmp_path / "report.html")
        return (tmp_path / "report.html").read_text()

    return write


@pytest.fixture
def changed(tmp_path):
    """The saved sample with only one analysis, which `edit` changes along with the whole file."""

    def load(name, edit):
        def narrow(saved):
            saved["results"] = {name: saved["results"][name]}
            edit(saved["results"][name], saved)

        return qassay.Analysis.load(edited(qassay.Analysis.load(SAVED), narrow, tmp_path / "r"))

    return load


def test_the_verdict_leads_and_a_saved_result_gives_the_same_page(server, page, tmp_path):
    result = marked_up(server)
    html = page(result)
    assert re.findall("<h2>(.*?)</h2>", html) == [
        *["What was analysed", "Source", "Gradients", "Scaling", "Dynamical Lie algebra"],
        *["States", "Landscape", "Training", "Provenance"],
    ]
    verdict = words(html.partition("<h2>")[0])
    assert "Gradients are healthy at 2 qubits, though the script does not seem to use" in verdict
    assert ". No sign of a barren plateau from 2 to 8" in verdict
    assert "1 of 5 sizes failed" in verdict
    assert "Warning The script has no option or top-level constant" in verdict
    text = words(html)
    assert "names[1]), 0)0.25 exact · 2 parameters, 1 with no effect" in text
    assert "(name), 1)0 exact · 3 parameters, with no effect" in text
    assert "Failed at 3 qubits." in text
    result.save(tmp_path / "saved.json")
    assert page(qassay.Analysis.load(tmp_path / "saved.json")) == html


def test_the_first_format_has_a_report(page):
    text = words(page(qassay.Analysis.load(SAVED)))
    assert "barren plateau depends on how the observable is normalized" in text
    assert "ansatz.ry(tilt[k], qubit)0.375 exact · 2 parameters" in text
    assert "The Lie algebra is su(2) + su(2), of dimension 6." in text


def test_figures_hold_the_closed_form(server):
    settings = {"scaling": {"qubits": [4, 8, 16, 32]}}
    result = analyze(
        server, PRODUCT_SCRIPT, "preset:global_z", analyses=["scaling"], settings=settings
    )
    assert "A barren plateau shows from 4 to 32 qubits" in words(result._repr_html_())
    points, exponential = result.figures()["scaling"].axes[0].lines[:2]
    assert list(points.get_xdata()) == [4, 8, 16, 32]
    for line in (points, exponential):
        assert np.log2(line.get_ydata()) == pytest.approx(-line.get_xdata())


def test_a_comparison_draws_normalized_fits_through_their_points(server, page, tmp_path):
    options = {"analyses": ["scaling"], "settings": QUICK}
    runs = {k: analyze(server, PRODUCT_SCRIPT, f"{k} Z0 Z1", **options) for k in "13"}
    lines = qassay.Comparison(runs).figures()["scaling"].axes[0].lines
    points, fit = lines[5:7]
    widths = points.get_xdata()
    # Two of the n parameters have variance 9/4, and the scale is 9.
    assert points.get_ydata() == pytest.approx(1 / (2 * widths))
    assert 0.7 < fit.get_ydata()[0] / points.get_ydata()[0] < 1.3

    comparison = compared(server)
    html = page(comparison)
    assert set(comparison.figures()) == {"training", "restarts", "scaling", "scaling_shots"}
    assert "exact ground energy-1 -1" in words(html)
    comparison.save(tmp_path / "saved.json")
    assert page(qassay.Comparison.load(tmp_path / "saved.json")) == html


def test_results_with_nothing_in_them_say_so(server, page):
    failure = qassay.QassayError("no_circuit", "There is none.")
    assert "It failed. There is none." in words(page(qassay.Comparison({"a": failure})))
    with client_of(server) as client:
        result = client.analyze(QuantumCircuit(1), "Z0", check=False)
    assert "No analysis finished" in words(page(result))
    assert result.errors["gradients"].message in words(page(result))
    assert result.figures() == {}


def test_a_circuit_object_shows_its_parameters_and_how_they_were_sampled(server, page):
    circuit = QuantumCircuit(2)
    circuit.ry(Parameter("turn") + Parameter("x"), 0)
    for angle in ParameterVector("idle", 3):
        circuit.rz(angle, 0)
    settings = {"inputs": [{"name": "x", "values": [0.5]}], "landscape": {"resolution": 11}}
    with client_of(server) as client:
        result = client.analyze(
            circuit, "Z0", analyses=["gradients", "landscape"], method="sampling", settings=settings
        )
    text = words(page(result))
    row = result.gradients.per_parameter[-1]
    assert "turn{:.3g} 95%: {:.3g} to {:.3g}".format(row.variance, *row.variance_ci95) in text
    assert "idle0 to rounding, at every draw · 3 parameters, with no effect" in text
    assert "Sampled with seed 0, from 200 exact gradients" in text
    assert "x = 0.5" in text


def test_the_verdict_has_the_warnings_of_any_analysis(changed, page):
    text = page(changed("entanglement", lambda found, _: found.update(warnings=["Mind this."])))
    assert "Mind this." in text.partition('aria-label="Verdict"')[2].partition("</section>")[0]


def test_a_bound_is_never_shown_as_a_value(changed, page):
    def loosen(gradients, _):
        gradients["per_parameter"][0] |= {"variance": None, "variance_ci95": [0, 1e-290]}
        gradients["interval"]["ppe_method"] = "pauli_propagation_bounded"
        gradients |= {"variance_mean": None, "variance_mean_ci95": [0.01, 0.4]}
        gradients["finding"] = "Nothing can be concluded: a typical derivative is loose."

    text = words(page(changed("gradients", loosen)))
    for shown in ("too loosely bounded", "≤ 1e-290 bounds: 0 to", "≤ 0.4bounds", "Upper bound"):
        assert shown in text
    assert "Exact, by" not in text


@pytest.mark.parametrize(
    ("fields", "shown"),
    [
        ({"upper_bound": True, "upper_bound_reason": "Shared."}, "Dimension≤ 6an upper bound"),
        ({"status": "truncated", "reason": "time_budget"}, "time limit, with 6 independent"),
        ({"status": "unsupported", "reason": "Too many controls."}, "unknown. Too many controls."),
        ({"dimension_decimal": str(4**1000), "log2_predicted_variance": -2e3}, "1.14e602"),
    ],
)
def test_an_unfinished_or_huge_algebra_is_shown_as_it_is(changed, page, fields, shown):
    assert shown in words(page(changed("lie", lambda lie, _: lie.update(fields))))


def test_flat_and_rough_landscapes(changed, page):
    flat = {"min": 1, "max": 1, "values": [[1] * 11] * 11}
    assert "same all over" in page(changed("landscape", lambda found, _: found.update(flat)))
    values = np.random.default_rng(0).random((81, 81)).tolist()
    rough = {"min": 0, "max": 1, "values": values, "axis": np.linspace(-3, 3, 81).tolist()}
    assert len(page(changed("landscape", lambda found, _: found.update(rough)))) < 100_000


def test_a_huge_script_gives_a_small_page_with_its_weakest_line(changed, page):
    def grow(gradients, saved):
        saved["request"]["source"]["code"] = "qc.rx(t[k], 0)\n" * 10_000
        row = gradients["per_parameter"][0]
        variances = 1 + np.abs(np.arange(16_000) - 7776.0)
        gradients["per_parameter"] = [
            row | {"name": f"t[{k}]", "variance": v, "variance_ci95": [v, v]}
            for k, v in enumerate(variances.tolist())
        ]
        gradients["gate_values"] = [{"parameter": f"t[{k}]", "line": k + 1} for k in range(10_000)]

    html = page(changed("gradients", grow))
    assert len(html) < 250_000
    assert "7777qc.rx(t[k], 0)1 exact" in words(html)
    assert "9,700 stronger ones left out" in words(html)


def test_matplotlib_loads_only_for_figures_and_keeps_the_users_settings(page, tmp_path):
    code = f"""
import sys, qassay, qassay_cli.main
result = qassay.Analysis.load({str(SAVED)!r})
repr(result)
assert not {{"matplotlib", "jinja2"}} & sys.modules.keys()
import matplotlib
matplotlib.rcParams.update({{"text.usetex": True, "font.size": 30, "axes.facecolor": "red"}})
before = dict(dict.items(matplotlib.rcParams))
result.report("theirs.html")
assert dict(dict.items(matplotlib.rcParams)) == before
matplotlib.rcParams["text.usetex"] = False
result.figures()["scaling"].savefig("scaling.pdf")
assert matplotlib.rcParams["pdf.fonttype"] == 3 and "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert (tmp_path / "theirs.html").read_text() == page(qassay.Analysis.load(SAVED))
    assert b"/FontFile2" in (tmp_path / "scaling.pdf").read_bytes()


@pytest.fixture
def command(server, tmp_path):
    def run(*arguments):
        for name in ("a.py", "b.py"):
            (tmp_path / name).write_text(PRODUCT_SCRIPT)
        done = server.command(*arguments, "--server", server.grpc_address, cwd=tmp_path)
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.mark.parametrize(
    ("arguments", "figure"),
    [(["analyze", "a.py"], "gradients"), (["compare", "a.py", "b.py"], "training")],
)
def test_commands_write_a_report_and_vector_figures(command, tmp_path, arguments, figure):
    done = command(*arguments, "--json", "--report", "r.html", "--figures", "plots")
    assert done.returncode == 0
    assert json.loads(done.stdout)["type"] in ("trainability_result", "comparison")
    headline = "Gradients are healthy at 2 qubits, assuming that the cost is local_z."
    assert headline in (tmp_path / "r.html").read_text()
    pdf, svg = ((tmp_path / f"plots/{figure}.{kind}").read_bytes() for kind in ("pdf", "svg"))
    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf
    assert b"/Subtype /Image" not in pdf
    assert b"<image" not in svg
    assert b"<text" not in svg


@pytest.mark.parametrize(
    "arguments",
    [
        ["--report", "missing/r.html"],
        ["--report", "a.py/r.html"],
        ["--report", "b.py"],
        ["--report", "r.html", "--out", "r.html"],
        ["--figures", "missing/plots"],
        ["--figures", "b.py"],
    ],
)
def test_a_bad_path_is_refused_before_the_job(monkeypatch, tmp_path, arguments):
    monkeypatch.chdir(tmp_path)
    for name in ("a.py", "b.py"):
        (tmp_path / name).write_text("raise SystemExit")  # A job would exit with 1.
    done = CliRunner().invoke(app, ["analyze", "a.py", *arguments])
    assert (done.exit_code, done.stdout) == (2, "")
    assert arguments[0] in done.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.py", "b.py"]


@pytest.mark.parametrize("files", [["analyze", "bad.py"], ["compare", "bad.py", "bad.py"]])
def test_a_failed_job_keeps_an_earlier_report_and_saved_result(command, tmp_path, files):
    (tmp_path / "bad.py").write_text("raise ValueError('no')")
    for name in ("r.html", "r.json"):
        (tmp_path / name).write_text("earlier")
    done = command(*files, "--report", "r.html", "--out", "r.json")
    assert done.returncode == 1
    for name in ("r.html", "r.json"):
        assert (tmp_path / name).read_text() == "earlier"
        assert f"Warning: {name} is left as it was" in done.stderr


def test_a_crowded_comparison_leads_with_an_overview_and_folds_the_rest(server, page):
    good, stuck = compared(server).analyses.values()
    html = page(qassay.Comparison({f"<s>{k}": stuck for k in range(9)} | {"last": good}))
    assert re.findall("<section><h2>(.*?)</h2>", html) == ["Overview", "Training", "Scaling"]
    assert re.findall("<tr><td>(.*?)</td>", html) == ["last", *(f"&lt;s&gt;{k}" for k in range(9))]
    assert html.count("<h2>Source of") == 10


def test_a_failing_report_loses_nothing_else(changed, tmp_path, capsys):
    result = changed("lie", lambda lie, _: lie.pop("simulability"))
    outputs = AnalysisOutputs(tmp_path / "kept.json", tmp_path / "r.html", None)
    assert not outputs.deliver(result, False)
    printed = capsys.readouterr()
    assert "su(2) + su(2)" in printed.out
    assert "Cannot write" in printed.err
    assert qassay.Analysis.load(tmp_path / "kept.json").lie.dimension == 6
