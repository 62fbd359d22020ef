"""Maximum diversity: of n sites, choose those whose pairwise distances have the largest sum."""

import itertools

import numpy as np
from scipy.spatial.distance import cdist

from qsolve import Context, Estimate, InvalidSolution, Outcome, Workflow, WorkflowError

from .qaoa import ones_in, trained_circuit


class SpreadOutSites(Workflow):
    """A solution lists positions in `names`. Lower is better, so distances count as negative."""

    def __init__(self, input: dict, params: dict) -> None:
        super().__init__(input, params)
        # Sorted, because the order of a JSON object's keys must not matter.
        self.names = sorted(input["sites"])
        self.count = int(input["count"])
        if self.count >= len(self.names):
            raise WorkflowError(f"count must be below the number of sites, {len(self.names)}.")
        points = [input["sites"][name] for name in self.names]
        self.distances = cdist(points, points)

    def size(self) -> int:
        return len(self.names)

    def evaluate(self, solution: list[int]) -> float:
        if not len(solution) == len(set(solution) & set(range(self.size()))) == self.count:
            raise InvalidSolution(f"A solution lists {self.count} different sites.")
        return -float(self.distances[np.ix_(solution, solution)].sum()) / 2

    def answer(self, outcome: Outcome) -> dict:
        return {
            "chosen": sorted(self.names[site] for site in outcome.solution),
            "total_distance": -self.evaluate(outcome.solution),
        }

    def estimate(self, target: str) -> Estimate:
        shots = self.params["shots"]
        return Estimate(qubits=self.size(), circuits_on_target=1, shots_on_target=shots)

    def quantum(self, ctx: Context) -> Outcome:
        circuit, angles = trained_circuit(
            self.distances,
            self.count,
            self.params["layers"],
            self.params["evaluations"],
            on_step=lambda **data: ctx.emit("train_step", **data),
        )
        circuit.measure_all()
        [result] = ctx.sampler.run([circuit], shots=self.params["shots"]).result()
        counts, shots = result.data.meas.get_counts(), result.data.meas.num_shots

        # The circuit keeps the number of ones, so any other number is an error.
        valid = {bits: n for bits, n in sorted(counts.items()) if bits.count("1") == self.count}
        if not valid:
            raise WorkflowError("Noise spoiled every shot. Use more shots, or fewer layers.")
        ctx.report_mitigation(
            circuits=[result.metadata["qsolve"][0]["dispatch"]],
            distribution=valid,
            methods=["postselection"],
            kept=sum(valid.values()) / shots,
        )

        best = min((ones_in(int(bits, 2)) for bits in valid), key=self.evaluate)
        # Spoiled shots stay in, so that the reported shares are shares of all shots.
        samples = [
            {"solution": ones_in(int(bits, 2)), "p": n / shots}
            for bits, n in sorted(counts.items())
        ]
        return Outcome(best, self.evaluate(best), samples=samples, details={"angles": angles})

    def reference(self, ctx: Context) -> Outcome:
        choices = map(list, itertools.combinations(range(self.size()), self.count))
        best = min(choices, key=self.evaluate)
        return Outcome(best, self.evaluate(best))

    def classical_greedy(self, ctx: Context) -> Outcome:
        chosen = [int(self.distances.max(axis=1).argmax())]
        while len(chosen) < self.count:
            gains = self.distances[chosen].sum(axis=0)
            gains[chosen] = -1
            chosen.append(int(gains.argmax()))
        return Outcome(chosen, self.evaluate(chosen))
