"""Results as CSV, LaTeX and data frames, against their JSON and against pdflatex."""

import io
import json
import math
import shutil
import subprocess
from pathlib import Path

import pandas
import pytest

import qassay
from support import sample_results
from support.sample_results import SAVED, edited, words

COMPARISON = SAVED.with_name("comparison_v1.json")
EVALUATION = SAVED.with_name("evaluation_v1.json")
EXAMPLES = Path(__file__).parents[2] / "examples" / "discovery"
NAMES = [
    *("θ[0]", "[x]", "*", "Λ_β₁²", "Müller & Søn", "量子", r"\input{x}", "50% #1 $ ~^{"),
    *("=1+1", "+A1", "-2", "@SUM(A1)", " =1", "a;=1", "007", "1/2", 'say "a", b', "two\nlines"),
]


def renamed(tmp_path, **changes):
    """Returns the saved analysis with a weight for each of the `NAMES`."""

    def edit(saved):
        gradients = saved["results"]["gradients"]
        gradients["per_parameter"] = [gradients["per_parameter"][0] | {"name": n} for n in NAMES]
        gradients |= changes

    return qassay.load_result(edited(qassay.Analysis.load(SAVED), edit, tmp_path / "edited.json"))


def row(frame, analysis, quantity):
    (found,) = frame[(frame.analysis == analysis) & (frame.quantity == quantity)].itertuples()
    return found


def test_a_frame_and_its_csv_have_every_digit_with_its_kind(server):
    result = sample_results.marked_up(server)
    frame, data = result.to_frame(), result.to_json()["results"]
    assert set(frame.analysis) == {"problem", *result.completed}
    for analysis, quantity, interval, kind in [
        ("gradients", "variance_mean", "variance_mean_ci95", "exact"),
        ("expressibility", "kl", "kl_ci95", "sampled"),
        ("entanglement", "mean", "ci95", "sampled"),
        ("training", "median_energy", "median_energy_ci95", "sampled"),
    ]:
        found, own = row(frame, analysis, quantity), data[analysis]
        assert [found.value, found.low, found.high] == [own[quantity], *own[interval]]
        assert found.kind == kind
    assert "At 3 qubits" in row(frame, "scaling", "failure").note
    assert ((frame.kind != "") == (frame.value.notna() | frame.low.notna())).all()

    read = pandas.read_csv(io.StringIO(result.to_csv()), float_precision="round_trip")
    numbers = ["value", "low", "high"]
    pandas.testing.assert_frame_equal(read[numbers], frame[numbers], check_exact=True)


@pytest.mark.parametrize(
    ("kind", "interval", "cost_kind"),
    [("bounded", "bounds", "approximate"), ("approximate", "estimated", "approximate")],
)
def test_an_open_interval_and_an_unknown_value_stay_so(tmp_path, kind, interval, cost_kind):
    result = renamed(tmp_path, number_kind=kind, variance_mean=None, variance_mean_ci95=[0.1, None])
    found = row(result.to_frame(), "gradients", "variance_mean")
    assert math.isnan(found.value)
    assert (found.low, found.high, found.kind, found.interval) == (0.1, math.inf, kind, interval)
    assert row(result.to_frame(), "gradients", "cost_mean").kind == cost_kind
    assert rf"-- & $[0.1, \infty]$ & {kind}" in result.to_latex()


def test_a_comparison_keeps_each_ansatz_and_its_failure(server):
    comparison = sample_results.compared(server)
    frame = comparison.to_frame()
    best = frame[frame.quantity == "best_energy"]
    energies = {k: found.training.best_energy for k, found in comparison.analyses.items()}
    assert dict(zip(best.ansatz, best.value, strict=True)) == energies
    assert row(frame, "problem", "failure").ansatz == comparison.labels[2]
    assert row(frame, "comparison", "finding").note == comparison.finding


def test_names_are_whole_in_a_frame_and_no_formulas_in_csv(tmp_path):
    result = renamed(tmp_path)
    weights = "analysis == 'gradients' and quantity == 'variance'"
    assert list(result.to_frame().query(weights).name) == NAMES
    result.to_csv(tmp_path / "table.csv")
    assert list(pandas.read_csv(tmp_path / "table.csv").query(weights).name) == [
        *NAMES[:8],
        *("'=1+1", "'+A1", "'-2", "'@SUM(A1)", "' =1", "a;'=1", "'007", "'1/2"),
        *('say "a", b', r"two\nlines"),
    ]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles_without_any_package(tmp_path):
    analysis = renamed(tmp_path)
    every_character = "".join(map(chr, [*range(0x500), *range(0x2000, 0x2300)]))
    labels = [*NAMES, *(every_character[k : k + 60] for k in range(0, len(every_character), 60))]
    failures = {label: qassay.QassayError("execution_error", label) for label in labels}
    compared = qassay.Comparison(failures | dict.fromkeys(NAMES[:3], analysis))
    tables = [one.to_latex() for one in (analysis, compared, qassay.load_result(COMPARISON))]
    tables.append(qassay.load_result(EVALUATION).to_latex())
    page = "\n".join([r"\documentclass{article}\begin{document}", *tables, r"\end{document}"])
    (tmp_path / "paper.tex").write_text(page, encoding="ascii")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    assert done.returncode == 0, done.stdout[-2000:]


def test_latex_spells_out_names(tmp_path):
    text = renamed(tmp_path).to_latex()
    assert text.isascii()
    for name in (r"$\theta${[}0{]}", r"\textbackslash{}input\{x\}", r"50\% \#1 \char36{}"):
        assert name in text


def test_the_command_exports_a_saved_result_and_overwrites_only_an_export(server, tmp_path):
    def export(*arguments):
        return server.command("export", *arguments, cwd=tmp_path)

    expected = qassay.Comparison.load(COMPARISON)
    qassay.load_result(SAVED).to_latex(tmp_path / "table.tex")
    assert export(COMPARISON, "--latex", "table.tex").returncode == 0
    assert (tmp_path / "table.tex").read_text() == expected.to_latex()

    (tmp_path / "data.csv").write_text("x,y\n1,2\n")
    assert "no earlier export" in export(COMPARISON, "--csv", "data.csv").stderr
    with pytest.raises(FileExistsError):
        expected.to_csv(tmp_path / "data.csv")
    assert (tmp_path / "data.csv").read_text() == "x,y\n1,2\n"
    with pytest.raises(qassay.QassayError, match="no longer a whole result"):
        renamed(tmp_path, variance_mean="many")


def test_an_evaluation_exports_from_its_command_and_from_its_file(server, tmp_path):
    def evaluate(program, *options):
        options += "-e", "qec_memory", "--stage", "screen", "--server", server.grpc_address
        return server.command("evaluate", program, *options, cwd=tmp_path)

    done = evaluate(EXAMPLES / "repetition_code.py", "--out", "r.json", "--csv", "r.csv")
    assert done.returncode == 0, done.stderr
    record = json.loads((tmp_path / "r.json").read_text())["evaluation"]
    frame = pandas.read_csv(tmp_path / "r.csv", float_precision="round_trip")
    own = record["objectives"]["logical_error_per_round"]
    rate, qubits = (row(frame, "evaluation", key) for key in ("logical_error_per_round", "qubits"))
    assert [rate.value, rate.low, rate.high, rate.kind] == [own["value"], *own["ci95"], "sampled"]
    assert (qubits.value, qubits.kind) == (record["objectives"]["qubits"]["value"], "exact")
    fitness = row(frame, "evaluation", "fitness")
    assert (fitness.value, fitness.kind) == (record["fitness"], "sampled")

    written = (tmp_path / "r.csv").read_text("utf-8-sig")
    assert qassay.load_result(tmp_path / "r.json").to_csv() == written
    (tmp_path / "broken.py").write_text("def build(*_): 1 / 0")
    assert "r.csv is left as it was" in evaluate("broken.py", "--csv", "r.csv").stderr
    assert (tmp_path / "r.csv").read_text("utf-8-sig") == written


def test_an_objective_that_is_not_exact_does_not_export_as_exact():
    record = json.loads(EVALUATION.read_text())["evaluation"]
    record["objectives"]["infidelity"]["ci95"] = None
    record["objectives"]["cost"]["censored"] = True
    frame = qassay.Evaluation(**record).to_frame()
    kinds = [row(frame, "evaluation", key).kind for key in ("fitness", "infidelity", "cost")]
    assert kinds == ["unknown", "unknown", "bounded"]
    assert row(frame, "evaluation", "cost").high == math.inf


def test_an_observable_is_shown_with_few_digits_and_saved_with_all(tmp_path):
    full = "-1.052373245772859 + 0.39793742484318045*Z0*Z1"

    def edit(saved):
        saved["provenance"]["observable"] = saved["results"]["scaling"]["observable"] = full

    result = qassay.load_result(edited(qassay.Analysis.load(SAVED), edit, tmp_path / "edited.json"))
    comparison = qassay.Comparison({"a": result, "b": result})
    for one in (result, comparison):
        for shown in (str(one), words(one._repr_html_())):
            assert "-1.052 + 0.3979*Z0*Z1" in shown
            assert "1.05237" not in shown
        assert "1.05237" not in one.to_latex()
        assert full in one.to_csv()


def test_help_lists_each_command_under_its_job():
    from typer.testing import CliRunner

    from qassay_cli.main import app

    sections = CliRunner().invoke(app, ["--help"]).output.split("\n\n")
    (judging,) = (text for text in sections if text.startswith("Judge and search for circuits:"))
    assert "\n  audit " in judging
    assert "\n  analyze " not in judging
