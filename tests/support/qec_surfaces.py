"""Codes with checks in two bases, in many spellings, for the tests of `qec_memory`."""

import itertools
from collections import defaultdict

import stim

ACROSS = (1, 1), (-1, 1), (1, -1), (-1, -1)
DOWN = (1, 1), (1, -1), (-1, 1), (-1, -1)


def rotated(width, height, hooks=""):
    """Returns a surface code's checks and its logical Z. X errors must cross its height.

    Each check is its basis, and the data qubit that it meets in each layer, or None. An ancilla's
    error spreads along a logical operator for the checks of each basis in `hooks`.
    """
    data = set(itertools.product(range(1, 2 * width, 2), range(1, 2 * height, 2)))
    checks = []
    for x, y in itertools.product(range(0, 2 * width + 1, 2), range(0, 2 * height + 1, 2)):
        basis = "X" if (x + y) % 4 else "Z"
        if 0 < x < 2 * width if basis == "X" else 0 < y < 2 * height:
            steps = ACROSS if (basis == "X") != (basis in hooks) else DOWN
            met = [(x + dx, y + dy) if (x + dx, y + dy) in data else None for dx, dy in steps]
            # With one basis turned, the checks commute only if the bases take turns.
            wait = [None] * 4 * (len(hooks) == 1)
            checks.append((basis, met + wait if basis == "X" else wait + met))
    return checks, [(x, 1) for x in range(1, 2 * width, 2)]


def toric(d):
    side = 2 * d
    steps = (1, 0), (0, 1), (0, -1), (-1, 0)
    checks = [
        (basis, [((x + dx) % side, (y + dy) % side) for dx, dy in steps])
        for start, basis in enumerate("XZ")
        for x, y in itertools.product(range(start, side, 2), repeat=2)
    ]
    return checks, [(x, 0) for x in range(1, side, 2)]


def unrotated(d):
    sites = [*itertools.product(range(2 * d - 1), repeat=2)]
    data = {(x, y) for x, y in sites if (x + y) % 2 == 0}
    steps = (1, 0), (0, 1), (0, -1), (-1, 0)
    checks = [
        ("XZ"[y % 2], [(x + dx, y + dy) if (x + dx, y + dy) in data else None for dx, dy in steps])
        for x, y in sites
        if (x, y) not in data
    ]
    return checks, [(x, 0) for x in range(0, 2 * d - 1, 2)]


def chain(d):
    return [("Z", [("chain", i), ("chain", i + 1)]) for i in range(d - 1)], [("chain", 0)]


def memory(code, rounds, *, x_rounds=None, declared="XZ", resets=True, x_reads=1):
    """Returns the text of a memory that stores |0>.

    Args:
        x_rounds: The rounds in which X checks run. By default all.
        declared: The bases whose checks have detectors.
        x_reads: How often each X check's ancilla is read in the last of those rounds.
    """
    checks, logical = code
    x_rounds = range(rounds) if x_rounds is None else x_rounds
    data = [*dict.fromkeys(qubit for _, met in checks for qubit in met if qubit)]
    index = {name: qubit for qubit, name in enumerate([*data, *range(len(checks))])}
    lines, results, made = [], defaultdict(list), itertools.count()

    def do(gate, names):
        lines.append(f"{gate} {' '.join(str(index[name]) for name in names)}")
        for name in names if gate[0] == "M" else ():
            results[name].append(next(made))

    def declare(name, numbers):
        total = sum(map(len, results.values()))
        lines.append(f"{name} {' '.join(f'rec[{number - total}]' for number in numbers)}")

    def value(check, ago=0):
        own = results[check][: len(results[check]) - ago]
        return own[-1:] if resets else own[-2:]

    do("R", index)
    for done in range(rounds):
        active = [i for i, (basis, _) in enumerate(checks) if basis == "Z" or done in x_rounds]
        turned = [i for i in active if checks[i][0] == "X"]
        lines.append("TICK")
        do("H", turned)
        for layer in itertools.zip_longest(*(checks[i][1] for i in active)):
            lines.append("TICK")
            for i, qubit in zip(active, layer, strict=True):
                if qubit:
                    do("CX", (i, qubit) if i in turned else (qubit, i))
        lines.append("TICK")
        do("H", turned)
        for _ in range(x_reads - 1 if turned and done == x_rounds[-1] else 0):
            lines.append("TICK")
            do("M", turned)
            for i in turned:
                declare("DETECTOR", results[i][-2:])
        lines.append("TICK")
        do("MR" if resets else "M", active)
        for i in active:
            if checks[i][0] in declared and (i not in turned or len(results[i]) > 1):
                declare("DETECTOR", value(i) + value(i, 1))
    do("M", data)
    for i, (basis, met) in enumerate(checks):
        if basis == "Z":
            declare("DETECTOR", value(i) + [results[qubit][0] for qubit in met if qubit])
    declare("OBSERVABLE_INCLUDE(0)", [results[qubit][0] for qubit in logical])
    return "\n".join(lines)


def bacon_shor(d, rounds):
    """The same ancillas measure ZZ and XX in turn. Only products of their results are steady."""
    pairs = [(a, b) for b in range(d - 1) for a in range(d)]
    ancillas = range(d * d, d * d + len(pairs))
    circuit, previous = stim.Circuit(), {}

    def records(numbers):
        return [stim.target_rec(number - circuit.num_measurements) for number in numbers]

    circuit.append("R", range(d * d))
    for done, basis in itertools.product(range(rounds), "ZX"):
        circuit.append(f"R{basis}", ancillas)
        for side in (0, 1):
            circuit.append("TICK")
            for (a, b), own in zip(pairs, ancillas, strict=True):
                b += side
                circuit.append("CX", (a * d + b, own) if basis == "Z" else (own, b * d + a))
        circuit.append("TICK")
        first = circuit.num_measurements
        circuit.append(f"M{basis}", ancillas)
        for b in range(d - 1):
            results = [first + b * d + a for a in range(d)]
            if basis == "Z" or done:
                circuit.append("DETECTOR", records(results + previous.get((basis, b), [])))
            previous[basis, b] = results
        circuit.append("TICK")
    columns = [[circuit.num_measurements + a * d + b for a in range(d)] for b in range(d)]
    circuit.append("M", range(d * d))
    for b in range(d - 1):
        circuit.append("DETECTOR", records(previous["Z", b] + columns[b] + columns[b + 1]))
    circuit.append("OBSERVABLE_INCLUDE", records(columns[0]), 0)
    return circuit


def in_frames(text, frame):
    """Returns the circuit in which qubit q's X and Z are the two letters of `frame(q)`."""
    lines = []
    for each in stim.Circuit(str(text)).flattened():
        for group in each.target_groups() if each.name in ("R", "M", "MR", "H", "CX") else ():
            (x, z), (other, _) = frame(group[0].value), frame(group[-1].value)
            name = {"CX": f"{z}C{other}", "H": f"H_{''.join(sorted(x + z))}"}.get(each.name)
            lines.append(f"{name or each.name + z} {' '.join(str(t.value) for t in group)}")
        if each.name in ("TICK", "DETECTOR", "OBSERVABLE_INCLUDE"):
            lines.append(str(each))
    return "\n".join(lines)


def cz_compiled(text):
    """Writes each layer of CX as CZ between two layers of H."""
    lines = []
    for each in stim.Circuit(str(text)).flattened():
        qubits = [str(target.value) for target in each.targets_copy()]
        turn = f"H {' '.join(qubits[1::2])}"
        pairs = f"{turn}\nTICK\nCZ {' '.join(qubits)}\nTICK\n{turn}"
        lines.append(pairs if each.name == "CX" else str(each))
    return "\n".join(lines)


def packed(text, *, late=False):
    """Moves every step to the earliest layer that its qubits allow, or to the latest."""
    steps, parities, made = [], [], 0
    for each in stim.Circuit(str(text)).flattened():
        if each.name in ("DETECTOR", "OBSERVABLE_INCLUDE"):
            name = "DETECTOR" if each.name == "DETECTOR" else "OBSERVABLE_INCLUDE(0)"
            parities.append((name, [made + target.value for target in each.targets_copy()]))
        for group in each.target_groups() if each.name in ("R", "M", "MR", "H", "CX") else ():
            steps.append((each.name, [target.value for target in group], made))
            made += each.name[0] == "M"
    layers, free = defaultdict(list), defaultdict(int)
    for step in reversed(steps) if late else steps:
        at = max(free[qubit] for qubit in step[1])
        free |= dict.fromkeys(step[1], at + 1)
        layers[at].append(step)
    lines, places = [], {}
    for at in sorted(layers, reverse=late):
        for name, qubits, result in layers[at]:
            lines.append(f"{name} {' '.join(map(str, qubits))}")
            if name[0] == "M":
                places[result] = len(places) - made
        lines.append("TICK")
    lines += [f"{name} {' '.join(f'rec[{places[m]}]' for m in own)}" for name, own in parities]
    return "\n".join(lines)
