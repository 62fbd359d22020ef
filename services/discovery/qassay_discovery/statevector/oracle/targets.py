"""The oracle's own synthesis targets, written out from their definitions."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.linalg import polar

from qassay.v1 import circuit_pb2 as pb
from qassay_discovery.statevector.oracle.reading import read_program
from qassay_discovery.statevector.oracle.states import columns

_NO_PARAMETERS = np.zeros(0)


def target_columns(target: Mapping[str, Any], reference: pb.Circuit | None, count: int) -> Any:
    """Returns the first `count` columns of what a valid config's `target` names.

    Args:
        target: A gate must have its plain name.
        reference: For the kind `circuit`, its message.
    """
    kind, n = target["kind"], target["n_qubits"]
    if reference is not None:
        return columns(read_program(reference), _NO_PARAMETERS, count)
    if kind == "gate":
        return _gate(target["name"], n, target.get("angles", ()))
    if kind == "matrix":
        return polar(np.array([_numbers(row) for row in target["matrix"]]))[0]
    vector = np.zeros(2**n, complex)
    if kind == "amplitudes":
        vector[:] = _numbers(target["amplitudes"])
    elif kind == "haar":
        generator = np.random.default_rng(target.get("seed", 0))
        vector.real = generator.standard_normal(2**n)
        vector.imag = generator.standard_normal(2**n)
    elif kind == "ghz":
        vector[[0, -1]] = 1
    else:
        weight = 1 if kind == "w" else target.get("k", n // 2)
        vector[[sum(2**q for q in ones) for ones in itertools.combinations(range(n), weight)]] = 1
    return vector[:, None] / np.linalg.norm(vector)


def _numbers(entries: Any) -> list[complex]:
    return [x[0] + 1j * x[1] if isinstance(x, list) else x + 0j for x in entries]


def _gate(name: str, n: int, angles: Any) -> Any:
    identity = np.eye(2**n, dtype=complex)
    if name in ("qft", "iqft"):
        return (np.fft.ifft if name == "qft" else np.fft.fft)(identity, norm="ortho")
    if name in ("mcx", "mcz"):
        ones = [2 ** (n - 1) - 1, 2**n - 1]
        identity[np.ix_(ones, ones)] = [[0, 1], [1, 0]] if name == "mcx" else [[1, 0], [0, -1]]
        return identity
    gate = pb.Instruction(gate=name, qubits=range(n), angles=[pb.Angle(constant=a) for a in angles])
    program = read_program(pb.Circuit(qubit_count=n, instructions=[gate]))
    return columns(program, _NO_PARAMETERS, 2**n)
