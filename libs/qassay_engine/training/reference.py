"""What training is set beside when the ground energy is out of reach."""

from typing import NamedTuple

from qassay_engine.pauli import PauliSum
from qassay_engine.wide.references import energy_lower_bound, product_state_energy


class ClassicalReference(NamedTuple):
    """Two energies that the ground energy of the whole space lies between.

    Attributes:
        energy, name: The lowest that a classical search found, and words for what has it.
    """

    energy: float
    name: str
    lower_bound: float


def classical_reference(observable: PauliSum, seed: int) -> ClassicalReference:
    is_classical = not any(pauli.x for pauli in observable)
    name = f"the best {'bit string' if is_classical else 'product state'} of a classical search"
    energy = product_state_energy(observable, seed)
    return ClassicalReference(energy, name, min(energy_lower_bound(observable), energy))
