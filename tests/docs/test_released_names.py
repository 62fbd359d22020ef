"""The flags and Python names that the last release documented still work.

`buf breaking` holds the protos, the fixtures hold the WebSocket protocol, and qsolve's own tests
hold its names.
"""

import inspect
import pkgutil
import re

import pytest

from reference import commands, objects

FLAGS = """
qassay: --version
qassay analyze: --analysis --around --backend --circuit --figures --init --input --json --method
    --observable --out --param --report --samples --seed --server --set -a -o -p -s
qassay audit: --config --entry --evaluator --json --out --record --seed --server --set -c -e -r -s
qassay compare: --analysis --around --backend --circuit --depth --figures --init --input --json
    --method --observable --out --param --qubits --report --samples --seed --server --set -a -o -p
    -s
qassay conjecture: --json --out --schema --seed --server
qassay doctor: --json
qassay evaluate: --config --entry --evaluator --json --list --out --seed --server --set --stage -c
    -e -s
qassay lint: --budget --circuit --format --ignore --json --observable --output-format --param
    --select --server -o -p
qassay run: --estimate --input --json --out --param --seed --server --target -i -p
qassay search: --config --db --entry --evaluator --json --max-evaluations --seed --server --set
    --time-limit -c -e -s
qassay serve: --grpc-port --host --port --remote --stock-kernel --write-launcher
qassay test: --json --out --server --target
qassay verify: --json --server
qsolve: --version
qsolve check: --target
qsolve estimate: --input --param --target -i -p
qsolve init: --directory --summary
qsolve lint: --json
qsolve run: --input --json --out --param --seed --target -i -p
qsolve test: --json --out --target
"""
MEMBERS = """
qassay.Analysis: completed entanglement errors expressibility figures gradients landscape lie load
    provenance report save scaling to_json training
qassay: Analysis AnalyzeOptions Audit BenchmarkReport Client Comparison ConjectureReport
    Entanglement Estimate Evaluation EvaluatorDescription Expressibility Finding Gradients Landscape
    Lie LintReport Mutation Provenance QassayError RunOutput Scaling Training Verification analyze
qassay.Client: __enter__ analyze audit close compare conjecture conjecture_schema estimate evaluate
    evaluate_many evaluators lint lint_workflow mutate program_key run test verify
qassay.Comparison: analyses errors figures finding labels load report save to_json winner
qassay.QassayError: code column line message path
qassay.Verification: __bool__ causes differences holds largest_deviation notes number_count to_json
qassay.openevolve: Stages referee
"""
# The arguments before a * are in order.
ARGUMENTS = """
qassay.Analysis.load: path
qassay.Analysis.report: path
qassay.Analysis.save: path
qassay.Client: server * token
qassay.Client.analyze: ansatz observable * analyses around check circuit_variable init inputs method
    params progress samples seed settings
qassay.Client.audit: program evaluation config * entry timeout
qassay.Client.compare: ansatze observable * analyses around check circuit_variable init inputs
    method params progress samples seed settings vary
qassay.Client.conjecture: conjecture * progress seed
qassay.Client.estimate: folder input * params target
qassay.Client.evaluate: program evaluator config * entry seed stage timeout
qassay.Client.evaluate_many: programs evaluator config * entry on_record seed stage
qassay.Client.lint: ansatz observable * budget_seconds circuit_variable params
qassay.Client.lint_workflow: folder
qassay.Client.mutate: program * count seed
qassay.Client.program_key: program
qassay.Client.run: folder input * on_event params seed target
qassay.Client.test: folder * on_event target
qassay.Client.verify: result * progress
qassay.Comparison: outcomes
qassay.Comparison.load: path
qassay.Comparison.report: path
qassay.Comparison.save: path
qassay.Finding: severity code message path line
qassay.QassayError: code message line column path
qassay.analyze: ansatz observable * analyses around check circuit_variable init inputs method params
    progress samples seed settings
qassay.openevolve.referee: evaluator config * entry seed server timeout
"""


def rows(table):
    split = (row.split(":") for row in re.split(r"\n(?=\S)", table.strip()))
    return [pytest.param(owner, names.split(), id=owner) for owner, names in split]


@pytest.mark.parametrize(("command", "flags"), rows(FLAGS))
def test_a_command_has_its_flags(command, flags):
    parameters = commands.commands()[command].parameters
    assert set(flags) <= {flag for parameter in parameters for flag in parameter.flags}


@pytest.mark.parametrize(("owner", "names"), rows(MEMBERS))
def test_a_module_or_class_has_its_names(owner, names):
    found = pkgutil.resolve_name(owner)
    fields = objects.fields(found) if inspect.isclass(found) else {}
    assert [name for name in names if not hasattr(found, name) and name not in fields] == []


@pytest.mark.parametrize(("function", "names"), rows(ARGUMENTS))
def test_a_call_takes_its_arguments(function, names):
    taken = [parameter.name for parameter in objects.parameters(pkgutil.resolve_name(function))]
    positional = names[: names.index("*")] if "*" in names else names
    assert taken[: len(positional)] == positional
    assert set(names) - {"*"} <= set(taken)
