"""Memory circuits for the tests of `qec_memory`."""

import itertools
import runpy

import stim

from support.paths import ROOT

EXAMPLES = ROOT / "examples" / "discovery"
ALL_GATES = list(stim.gate_data())

template = runpy.run_path(EXAMPLES / "repetition_code.py")["build"]
surface_example = runpy.run_path(EXAMPLES / "surface_code.py")["build"]


def generated(task):
    return lambda d, rounds: stim.Circuit.generated(task, distance=d, rounds=rounds)


surface = generated("surface_code:rotated_memory_z")


def colour_code(d, rounds):
    return stim.Circuit.generated("color_code:memory_xyz", distance=2 * d - 1, rounds=rounds)


def edited(build, old, new, count=-1):
    """Returns `build` with a replacement made in its unrolled text."""

    def changed(d, rounds):
        text = str(build(d, rounds).flattened())
        assert old in text
        return text.replace(old, new, count)

    return changed


class Repetition:
    """Writes a repetition code step by step. Data qubits are even, and spare ones start at 2d."""

    def __init__(self, d):
        self.data = list(range(0, 2 * d - 1, 2))
        self.ancillas = list(range(1, 2 * d - 1, 2))
        self.spare = 2 * d
        self.lines = []
        self.made = 0
        self.previous = [[] for _ in self.ancillas]

    def __str__(self):
        return "\n".join(self.lines)

    def do(self, name, targets=()):
        self.lines.append(f"{name} {' '.join(map(str, targets))}")
        return self

    def tick(self):
        return self.do("TICK")

    def start(self):
        return self.do("R", self.data + self.ancillas).tick()

    def measure(self, name, qubits):
        self.do(name, qubits)
        self.made += len(qubits)
        return list(range(self.made - len(qubits), self.made))

    def records(self, results):
        return [f"rec[{result - self.made}]" for result in results]

    def detect(self, check, results):
        """Declares that `results` give a check's value, which should not have changed."""
        self.do("DETECTOR", self.records(results + self.previous[check]))
        self.previous[check] = results

    def couple(self, side, checks=None, ancillas=None):
        """Adds each check's left (0) or right (1) data qubit to its ancilla."""
        checks = range(len(self.ancillas)) if checks is None else checks
        ancillas = ancillas or self.ancillas
        return self.do("CX", [q for i in checks for q in (self.data[i + side], ancillas[i])])

    def read_checks(self, checks=None, ancillas=None, name="MR"):
        checks = range(len(self.ancillas)) if checks is None else checks
        results = self.measure(name, [(ancillas or self.ancillas)[i] for i in checks])
        for check, result in zip(checks, results, strict=True):
            self.detect(check, [result])
        return self

    def round(self, checks=None):
        return self.couple(0, checks).tick().couple(1, checks).tick().read_checks(checks).tick()

    def rounds(self, count):
        for _ in range(count):
            self.round()
        return self

    def read_parities(self, name, qubits):
        results = self.measure(name, qubits)
        for check in range(len(self.ancillas)):
            self.detect(check, results[check : check + 2])
        return results

    def finish(self, name="M"):
        results = self.read_parities(name, self.data)
        return self.do("OBSERVABLE_INCLUDE(0)", self.records(results[-1:]))

    def dummy(self, count, live=False):
        """Adds layers that measure only a spare qubit."""
        for _ in range(count):
            results = self.measure("MR", [self.spare])
            if live:
                self.do("DETECTOR", self.records(results))
            self.tick()
        return self


def teleported(d, rounds):
    """The data moves to new qubits after each round, which gives random results."""
    code = Repetition(d).start()
    other = [code.spare + i for i in range(d)]
    for _ in range(rounds):
        code.round().do("RX", other).tick()
        code.do("CX", itertools.chain(*zip(other, code.data, strict=True))).tick()
        results = code.records(code.measure("M", code.data))
        code.do("CX", itertools.chain(*zip(results, other, strict=True))).tick()
        code.data, other = other, code.data
    return code.finish()
