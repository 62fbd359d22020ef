"""Questions about an ansatz, for lint, the runner and trainability."""

from random import Random

import numpy as np

from load.chains import Chain
from load.questions import Json, Question, expect, label
from qassay.v1.lint_pb2 import LintCircuitRequest
from qassay.v1.runner_pb2 import BuildCircuitRequest
from qassay.v1.trainability_pb2 import AnalyzeRequest, InspectRequest
from qassay_wire.protocol import from_json


def lint_script(random: Random) -> Question:
    chain = _chain(random, range(4, 13), range(2, 9))
    return _lint(chain, source=chain.source())


def lint_circuit(random: Random) -> Question:
    chain = _chain(random, range(4, 13), range(2, 9))
    return _lint(chain, circuit=chain.circuit())


def build_script(random: Random) -> Question:
    chain = _chain(random, range(4, 13), range(2, 9))

    def check(answer: Json) -> None:
        circuit = answer["circuit"]
        gates = [(step["gate"], step["qubits"]) for step in circuit["instructions"]]
        expect("The circuit", gates, chain.gates)
        expect("The list of parameters", circuit["parameters"], chain.parameters)

    return Question("BuildCircuit", BuildCircuitRequest(source=chain.source()), check)


def inspect_script(random: Random) -> Question:
    return inspection(_chain(random, range(4, 13), range(2, 9)))


def exact_gradients(random: Random) -> Question:
    return propagation(_chain(random, range(8, 21), range(2, 7)))


def sampled_gradients(random: Random) -> Question:
    return sampling(_chain(random, range(12, 15), range(12, 15)), 200, random.getrandbits(32))


def all_analyses(random: Random) -> Question:
    """All six at their defaults. Expressibility, entanglement and landscape need only succeed."""
    chain = Chain(random.randint(6, 10), random.randint(3, 6), random.randrange(2), label(random))
    request = analysis(chain, [], seed=random.getrandbits(32))
    request.source.CopyFrom(chain.source())

    def check(answer: Json) -> None:
        results = results_of(answer)
        expect("The number of analyses", len(results), 6)
        _check_exact(chain, results)
        expect("The algebra's dimension", results["lie"]["dimension"], chain.algebra_dimension)
        widths = 4, 6, 8, 10, 12, 16, 20, 24, 32
        means = [float(Chain(n, chain.layers, chain.site).variances().mean()) for n in widths]
        expect("The scaling", [point["variance"] for point in results["scaling"]["points"]], means)

    return Question("Analyze", request, check)


def inspection(chain: Chain) -> Question:
    def check(answer: Json) -> None:
        expect("n_qubits", answer["n_qubits"], chain.qubits)
        expect("gate_count", answer["gate_count"], len(chain.gates))
        expect("The list of parameters", answer["parameters"], chain.parameters)

    return Question("Inspect", InspectRequest(source=chain.source()), check)


def propagation(chain: Chain) -> Question:
    request = analysis(chain, ["gradients"], method="ppe")
    request.source.CopyFrom(chain.source())
    return Question("Analyze", request, lambda answer: _check_exact(chain, results_of(answer)))


def sampling(chain: Chain, samples: int, seed: int) -> Question:
    """Returns a statevector job, sent as a circuit, which is checked at its own draws."""
    counts = {"samples": samples, "max_samples": samples}
    request = analysis(chain, ["gradients"], method="sampling", seed=seed, **counts)
    request.circuit.CopyFrom(chain.circuit())

    def check(answer: Json) -> None:
        gradients, count = results_of(answer)["gradients"], len(chain.gates)
        points = np.random.default_rng(seed).uniform(0, 2 * np.pi, (samples, count))
        expect("cost_mean", gradients["cost_mean"], float(chain.costs(points).mean()))
        chosen = seed % count
        shift = np.pi / 2 * (np.arange(count) == chosen)
        slopes = (chain.costs(points + shift) - chain.costs(points - shift)) / 2
        size = gradients["per_parameter"][chosen]["abs_mean"]
        expect("A derivative's mean size", size, float(abs(slopes).mean()))

    return Question("Analyze", request, check)


def _chain(random: Random, widths: range, depths: range) -> Chain:
    qubits = random.choice(widths)
    return Chain(qubits, random.choice(depths), random.randrange(qubits), label(random))


def _lint(chain: Chain, **ansatz: object) -> Question:
    def check(answer: Json) -> None:
        summary, found = answer["summary"], answer["diagnostics"]
        dimension = chain.algebra_dimension
        expect("n_parameters", summary["n_parameters"], len(chain.gates))
        expect("The observable", summary["observable"], chain.observable)
        # The budget is wall time, so a busy server may say that it did not finish.
        if not summary["skipped_rules"]:
            expect("The algebra's dimension", summary["dla"]["dimension"], dimension)
            codes = sorted({finding["code"] for finding in found} - {"TRN004"})
            overparameterized = ["TRN006"] if len(chain.gates) >= dimension else []
            expect("The list of findings", codes, ["TRN003", *overparameterized])
        flagged = {i for each in found if each["code"] == "TRN004" for i in each["source_indices"]}
        dead = set(np.flatnonzero(chain.variances() == 0).tolist())
        wanted = dead if summary["trn004"] == "complete" else dead & flagged
        expect("The list of dead gates", sorted(flagged), sorted(wanted))

    return Question("LintCircuit", LintCircuitRequest(observable=chain.observable, **ansatz), check)


def analysis(chain: Chain, analyses: list[str], **settings: object) -> AnalyzeRequest:
    fields = {"observable": chain.observable, "analyses": analyses, "settings": settings}
    return from_json(fields, AnalyzeRequest)


def results_of(answer: Json) -> Json:
    expect("The outcome", (answer["status"], answer["errors"]), ("complete", {}))
    return answer["results"]


def _check_exact(chain: Chain, results: Json) -> None:
    rows = results["gradients"]["per_parameter"]
    expect("The list of parameters", [row["name"] for row in rows], chain.parameters)
    expect("The list of variances", [row["variance"] for row in rows], chain.variances().tolist())
