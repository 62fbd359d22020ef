"""Trains a two-qubit ansatz on real counts, with no code in common with the engine.

It is RY on both qubits, a CX, and RY on both again, with depolarizing noise after each gate.
"""

import numpy as np

I, X, Z = np.eye(2), np.array([[0.0, 1], [1, 0]]), np.diag([1.0, -1])  # noqa: E741
HADAMARDS = np.kron(X + Z, X + Z) / 2
CX = np.eye(4)[[0, 3, 2, 1]]
OBSERVABLE = "0.4*Z0 - 0.4*Z1 - 0.1*Z0*Z1 + 0.3*X0*X1"
DIAGONAL = np.diag(0.4 * np.kron(I, Z) - 0.4 * np.kron(Z, I) - 0.1 * np.kron(Z, Z))
TURNED = np.diag(0.3 * np.kron(Z, Z))
HAMILTONIAN = np.diag(DIAGONAL) + HADAMARDS @ np.diag(TURNED) @ HADAMARDS
GROUND = np.linalg.eigvalsh(HAMILTONIAN)[0]


def states(points, p1=0.0, p2=0.0):
    """Returns a density matrix for each row of four angles."""
    rho = np.zeros((len(points), 4, 4))
    rho[:, 0, 0] = 1
    for k, angles in enumerate(points.T):
        if k == 2:
            rho = (1 - p2) * CX @ rho @ CX.T + p2 * np.eye(4) / 4
        paulis = [np.kron(m, I) if k % 2 else np.kron(I, m) for m in (X, Z, X @ Z)]
        cosines, sines = np.cos(angles / 2)[:, None, None], np.sin(angles / 2)[:, None, None]
        turn = cosines * np.eye(4) + sines * paulis[2]
        rho = turn @ rho @ turn.transpose(0, 2, 1)
        rho = (1 - 3 * p1 / 4) * rho + p1 / 4 * sum(m @ rho @ m.T for m in paulis)
    return rho


def energies(points, *noise):
    return np.einsum("ij,nji->n", HAMILTONIAN, states(points, *noise))


def readings(points, shots, noise, rng):
    rho = states(points, *noise)
    total = 0
    for values, turned in ((DIAGONAL, rho), (TURNED, HADAMARDS @ rho @ HADAMARDS)):
        chances = np.einsum("nii->ni", turned).clip(0)
        total = total + rng.multinomial(shots, chances / chances.sum(1)[:, None]) @ values / shots
    return total


def attempts(optimizer, schedule, noise, count, rng):
    """Returns the true error of each attempt at a schedule, and the shots that one spends."""
    points = rng.uniform(0, 2 * np.pi, (count * schedule.restarts, 4))
    first, second, spent = 0, 0, 0

    def read(at, shots=int(schedule.shots_per_circuit)):
        nonlocal spent
        spent += 2 * shots * schedule.restarts
        return readings(at, shots, noise, rng)

    for step in range(schedule.steps):
        rate = schedule.learning_rate * (1 - step / schedule.steps)
        if optimizer == "spsa":
            move = schedule.perturbation * rng.choice([-1, 1], points.shape)
            points = points - rate * (read(points + move) - read(points - move))[:, None] / 2 / move
            continue
        shifts = np.pi / 2 * np.eye(4)
        slope = np.transpose([read(points + one) - read(points - one) for one in shifts]) / 2
        first, second = 0.9 * first + 0.1 * slope, 0.999 * second + 0.001 * slope**2
        size = np.sqrt(second / (1 - 0.999 ** (step + 1))) + 1e-8
        points = points - rate * first / (1 - 0.9 ** (step + 1)) / size
    errors = (energies(points) - GROUND).reshape(count, -1)
    if schedule.restarts == 1:
        return errors[:, 0], spent
    kept = read(points, int(schedule.selection_shots)).reshape(count, -1).argmin(axis=1)
    return errors[np.arange(count), kept], spent
