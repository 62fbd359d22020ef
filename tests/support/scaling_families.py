"""Ansatz families whose scaling is known. Each maps a width to a circuit and an observable.

The names that start with `plateau_` have a barren plateau, and those with `trainable_` have none.
One that starts with `uncleared_` falls faster than any power of the width, but not exponentially.
"""

import itertools
import math
from pathlib import Path

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.library import efficient_su2, real_amplitudes
from qiskit.quantum_info import SparsePauliOp


class Ansatz(QuantumCircuit):
    def weight(self):
        self.made = getattr(self, "made", 0) + 1
        return Parameter(f"t{self.made:06}")

    def turn(self, qubits, axes="yz"):
        for qubit, axis in itertools.product(qubits, axes):
            getattr(self, f"r{axis}")(self.weight(), qubit)

    def block(self, a, b):
        self.turn([a, b])
        self.cx(a, b)
        self.turn([a, b])

    def hop(self, a, b):
        weight = self.weight()
        self.rxx(weight, a, b)
        self.ryy(weight, a, b)

    def shared(self, gate, places):
        weight = self.weight()
        for place in places:
            getattr(self, gate)(weight, *np.atleast_1d(place).tolist())


def chain(n):
    return list(itertools.pairwise(range(n)))


def pairs(n):
    return list(itertools.combinations(range(n), 2))


def cubic(n):
    """A ring with a random matching across it."""
    order = np.random.default_rng(n).permutation(n).tolist()
    edges = [*chain(n), (0, n - 1), *zip(order[::2], order[1::2], strict=False)]
    return sorted({tuple(sorted(edge)) for edge in edges})


def cut(edges):
    return " + ".join(f"Z{a}*Z{b}" for a, b in edges)


def bricks(n, depth):
    circuit = Ansatz(n)
    for layer in range(depth):
        for a, b in chain(n)[layer % 2 :: 2]:
            circuit.block(a, b)
    return circuit


def qaoa(n, edges, depth):
    circuit = Ansatz(n)
    circuit.h(range(n))
    for _ in range(depth):
        circuit.shared("rzz", edges)
        circuit.shared("rx", range(n))
    return circuit


def particles(n, count, depth):
    circuit = Ansatz(n)
    circuit.x(list(range(0, n, n // count))[:count])
    for layer in range(depth):
        for a, b in [*chain(n), (n - 1, 0)][layer % 2 :: 2]:
            circuit.hop(a, b)
            circuit.rzz(circuit.weight(), a, b)
            circuit.turn([a], "z")
    return circuit


def matchgates(n, depth):
    circuit = Ansatz(n)
    for _ in range(depth):
        circuit.turn(range(n), "z")
        for a, b in chain(n):
            circuit.rxx(circuit.weight(), a, b)
    return circuit


def tree(n):
    circuit, alive = Ansatz(n), list(range(n))
    while len(alive) > 1:
        for a, b in zip(alive[::2], alive[1::2], strict=False):
            circuit.block(b, a)
        alive = alive[::2]
    return circuit


def staircase(n):
    circuit = Ansatz(n)
    for a, b in chain(n):
        circuit.block(a, b)
    return circuit


# Deep circuits that approach a 2-design: McClean et al., Nat. Commun. 9, 4812 (2018).


def plateau_deep_real_amplitudes(n):
    return real_amplitudes(n, reps=3 * n), "Z0"


def plateau_deep_controlled_ring(n):
    circuit = Ansatz(n)
    for _ in range(2 * n):
        circuit.turn(range(n), "xz")
        for a in range(n):
            circuit.crx(circuit.weight(), a, (a + 1) % n)
    return circuit, "preset:local_z"


def plateau_forty_rings(n):
    return efficient_su2(n, reps=40, entanglement="circular"), "preset:heisenberg"


def plateau_linear_depth_bricks(n):
    return bricks(n, n), f"Z{n // 2}"


def plateau_quarter_depth_bricks(n):
    return bricks(n, -(-n // 4)), f"Z{n // 2}"


def plateau_behind_a_growing_normalization(n):
    return efficient_su2(n, reps=2 * n), f"{3.0**n} Z0 Z1"


# Global costs at any depth: Cerezo et al., Nat. Commun. 12, 1791 (2021); for matrix product
# states, Liu et al., Phys. Rev. Lett. 129, 270501 (2022).


def plateau_parity_of_two_layers(n):
    return bricks(n, 2), "preset:global_z"


def plateau_parity_of_a_staircase(n):
    return staircase(n), "preset:global_z"


def plateau_parity_of_half_the_qubits(n):
    circuit = Ansatz(n)
    circuit.turn(range(n), "y")
    return circuit, " ".join(f"Z{q}" for q in range(n // 2))


def plateau_fidelity_with_controlled_gates(n):
    circuit = Ansatz(n)
    circuit.turn(range(n), "y")
    for a, b in chain(n):
        circuit.crx(circuit.weight(), a, b)
    zero = SparsePauliOp(["I", "Z"], [0.5, 0.5])
    return circuit, _power(zero, n)


def _power(operator, n):
    return operator if n == 1 else operator ^ _power(operator, n - 1)


# Exponentially large Lie algebras or sectors: Larocca et al., Quantum 6, 824 (2022), and Ragone
# et al., Nat. Commun. 15, 7172 (2024).


def plateau_half_filling(n):
    return particles(n, n // 2, 4 * n), "Z0"


def plateau_deep_qaoa(n):
    return qaoa(n, cubic(n), 3 * n), cut(cubic(n))


def plateau_ising_with_a_longitudinal_field(n):
    circuit = Ansatz(n)
    circuit.h(range(n))
    for _ in range(4 * n):
        circuit.shared("rzz", chain(n))
        circuit.shared("rz", range(n))
        circuit.shared("rx", range(n))
    return circuit, "preset:tfim"


def plateau_matchgates_with_a_long_string(n):
    return matchgates(n, 2 * n), " ".join(f"Z{q}" for q in range(0, n, 2))


def plateau_all_to_all_commuting_gates(n):
    circuit = Ansatz(n)
    for a, b in pairs(n):
        circuit.rxx(circuit.weight(), a, b)
    return circuit, "Z0"


def plateau_shallow_on_a_scrambled_state(n):
    circuit, angles = Ansatz(n), np.random.default_rng(n)
    for _ in range(2 * n):
        for q in range(n):
            circuit.u(*angles.uniform(0, 6, 3), q)
        for a, b in chain(n):
            circuit.cx(a, b)
    circuit.block(0, 1)
    return circuit, "Z0"


# Local costs of shallow circuits: Cerezo et al., as above.


def trainable_logarithmic_depth(n):
    return bricks(n, math.ceil(math.log2(n))), "preset:local_z"


def trainable_eight_layers_of_bricks(n):
    return bricks(n, 8), f"Z{n // 2}"


def trainable_real_amplitudes(n):
    return real_amplitudes(n, reps=3), "preset:zz_chain"


def trainable_two_rows(n):
    circuit = Ansatz(n)
    for layer in range(3):
        circuit.turn(range(n))
        for a, b in [*chain(n)[::2], *((q, q + 2) for q in range(n - 2) if (q // 2 + layer) % 2)]:
            circuit.cz(a, b)
    return circuit, "preset:heisenberg"


def trainable_shallow_controlled_gates(n):
    circuit = Ansatz(n)
    for _ in range(2):
        circuit.turn(range(n), "xz")
        for a, b in [*chain(n)[::2], *chain(n)[1::2]]:
            circuit.crx(circuit.weight(), a, b)
    return circuit, "preset:tfim"


def trainable_behind_a_shrinking_normalization(n):
    return bricks(n, 3), f"{2.0**-n} Z0"


def trainable_among_dead_parameters(n):
    circuit = bricks(n, 2)
    for _ in range(n):
        circuit.turn(range(n), "z")
    return circuit, "Z0"


def trainable_qaoa_of_one_layer(n):
    return qaoa(n, cubic(n), 1), cut(cubic(n))


def trainable_qaoa_of_two_layers(n):
    return qaoa(n, cubic(n), 2), cut(cubic(n))


def trainable_shallow_heisenberg(n):
    circuit = Ansatz(n)
    circuit.x(range(0, n, 2))
    for layer in range(4):
        weight = circuit.weight()
        for (a, b), gate in itertools.product(chain(n)[layer % 2 :: 2], ("rxx", "ryy", "rzz")):
            getattr(circuit, gate)(weight, a, b)
    return circuit, "preset:heisenberg"


# Angles that all qubits share, under a global cost: Volkoff and Coles (2021).


def trainable_correlated_angles(n):
    circuit = Ansatz(n)
    circuit.shared("rx", range(n))
    return circuit, "preset:global_z"


# Isometric tensor networks with local costs: Barthel and Miao (2023).


def trainable_tree(n):
    return tree(n), "Z0"


def trainable_staircase(n):
    return staircase(n), "preset:tfim"


# Polynomial Lie algebras or sectors: Larocca et al., as above; Schatzki et al., npj Quantum Inf.
# 10, 12 (2024).


def trainable_deep_ising(n):
    return qaoa(n, chain(n), n), "preset:tfim"


def trainable_matchgates_with_a_pair(n):
    return matchgates(n, n * n // 2), "Z0 Z1"


def trainable_givens_network(n):
    circuit = Ansatz(n)
    circuit.x(range(0, n, 2))
    for layer in range(n):
        for a, b in chain(n)[layer % 2 :: 2]:
            circuit.s(a)
            circuit.hop(a, b)
            circuit.sdg(a)
    return circuit, f"Z{n // 2}"


def trainable_one_particle(n):
    return particles(n, 1, 4 * n), "Z0"


def trainable_two_particles(n):
    return particles(n, 2, 4 * n), "Z0 Z1"


def trainable_permutation_invariant(n):
    circuit = Ansatz(n)
    for _ in range(2 * n):
        circuit.shared("rx", range(n))
        circuit.shared("ry", range(n))
        circuit.shared("rzz", pairs(n))
    return circuit, "preset:local_z"


# Between the two, the variance falls as exp(-c √n): Cerezo et al., as above.


def uncleared_square_root_depth(n):
    return bricks(n, math.ceil(math.sqrt(n))), f"Z{n // 2}"


FAMILIES = [name for name in list(globals()) if name.startswith(("plateau_", "trainable_"))]


def write_script(name, folder):
    """Writes a script that builds one of the families, and returns its path."""
    source = Path(__file__).read_text().partition("\nFAMILIES = ")[0]
    path = Path(folder, f"{name}.py")
    path.write_text(f'{source}\nansatz, nuclei_observable = {name}(params.get("n_qubits", 6))\n')
    return path
