"""A rotated surface code on 2d² - 1 qubits that stores |0>, for the `qec_memory` evaluator.

Data qubits sit at odd coordinates and ancillas at even ones. A search may change the order in
which each ancilla meets its four neighbours. Most orders are rejected: the checks must commute,
and an error on an ancilla must not spread along a logical operator.
"""

import stim


def schedule():
    """Returns the steps to each neighbour, in order, for X checks and for Z checks."""
    x_steps, z_steps = [], []
    # EVOLVE-BLOCK-START
    x_steps.append((1, 1))
    x_steps.append((-1, 1))
    x_steps.append((1, -1))
    x_steps.append((-1, -1))
    z_steps.append((1, 1))
    z_steps.append((1, -1))
    z_steps.append((-1, 1))
    z_steps.append((-1, -1))
    # EVOLVE-BLOCK-END
    return x_steps, z_steps


def build(distance, rounds):
    side = 2 * distance
    data = [(x, y) for x in range(1, side, 2) for y in range(1, side, 2)]
    corners = [(x, y) for x in range(0, side + 1, 2) for y in range(0, side + 1, 2)]
    x_checks = [(x, y) for x, y in corners if (x + y) % 4 and 0 < x < side]
    z_checks = [(x, y) for x, y in corners if not (x + y) % 4 and 0 < y < side]
    checks = x_checks + z_checks
    index = {place: qubit for qubit, place in enumerate(data + checks)}

    circuit = stim.Circuit()
    results = {place: [] for place in index}

    def apply(gate, places):
        circuit.append(gate, [index[place] for place in places])

    def measure(gate, places):
        for number, place in enumerate(places, circuit.num_measurements):
            results[place].append(number)
        apply(gate, places)

    def records(numbers):
        return [stim.target_rec(number - circuit.num_measurements) for number in numbers]

    apply("R", index)
    for done in range(rounds):
        circuit.append("TICK")
        apply("H", x_checks)
        circuit.append("TICK")
        for (xx, xy), (zx, zy) in zip(*schedule(), strict=True):
            pairs = [((x, y), (x + xx, y + xy)) for x, y in x_checks]
            pairs += [((x + zx, y + zy), (x, y)) for x, y in z_checks]
            apply("CX", [place for pair in pairs if set(pair) <= index.keys() for place in pair])
            circuit.append("TICK")
        apply("H", x_checks)
        circuit.append("TICK")
        measure("MR", checks)
        for check in checks if done else z_checks:
            circuit.append("DETECTOR", records(results[check][-2:]))

    measure("M", data)
    for x, y in z_checks:
        places = [(x, y)] + [(x + dx, y + dy) for dx in (-1, 1) for dy in (-1, 1)]
        circuit.append("DETECTOR", records(results[p][-1] for p in places if p in index))
    circuit.append("OBSERVABLE_INCLUDE", records(results[x, 1][-1] for x in range(1, side, 2)), 0)
    return circuit
