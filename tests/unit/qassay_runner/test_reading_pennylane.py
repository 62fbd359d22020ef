"""What is read of the trainings that people write with PennyLane, under each of its interfaces."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from support.loss_readings import assert_reads_its_loss
from support.script_readings import assert_reads_its_cost, read, refusal, scratch, weight_names  # noqa: F401

pytest.importorskip("pennylane")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

HEAD = """
import pennylane as qml
from pennylane import numpy as np
H = 0.7 * qml.Z(0) @ qml.Z(1) - 0.4 * qml.X(1) @ qml.Y(2) + 0.2 * qml.X(0) - 2 * qml.I(0)
def gates(w):
    qml.RY(w[0], 0); qml.RX(w[1], 1); qml.H(2); qml.CNOT([0, 1])
    qml.CRY(w[2], [1, 2]); qml.IsingXX(w[3], [0, 2])
def node(measure, shots=None, device="default.qubit"):
    return qml.QNode(lambda w: (gates(w), measure())[1], qml.device(device, wires=3), shots=shots)
energy = node(lambda: qml.expval(H))
x0 = np.array([0.1, 0.3, 0.5, 0.7])
"""
DESCEND = "w = x0\nfor _ in range(10**9):\n    w = qml.AdamOptimizer().step(cost, w)"

COSTS = {
    "lightning": "node(lambda: qml.expval(H), device='lightning.qubit')",
    "weighted list": "lambda w: np.dot([1, -2], node(lambda: [qml.expval(qml.X(0)), "
    "qml.expval(H)])(w))",
    "dict": "lambda w: node(lambda: {'a': qml.expval(qml.X(0)), 'b': qml.expval(H)})(w)['b']",
    "many terms": "lambda w: sum(node(lambda: qml.expval(p(q)))(w) for p in (qml.X, qml.Y, "
    "qml.Z) for q in range(3)) / 9",
    "probs": "lambda w: np.dot(node(lambda: qml.probs([2, 0]))(w), [0, 1, 5, -2])",
    "probs in a basis": "lambda w: node(lambda: qml.probs(op=qml.X(1) @ qml.Y(2)))(w)[1]",
    "hermitian": "node(lambda: qml.expval(qml.Hermitian(np.array([[1, 2j], [-2j, 0]], "
    "requires_grad=False), 2)))",
    "state": "lambda w: abs(node(qml.state)(w) @ np.arange(8)) ** 2",
    "reduced state": "lambda w: np.real(node(lambda: qml.density_matrix([2, 0]))(w)[0, 3])",
    "reshaped": "lambda w: energy(2 * w.reshape(2, 2).T.flatten() - 1)",
    "squashed": "lambda w: energy(np.pi * np.tanh(w))",
    "inner formula": "qml.QNode(lambda w: (gates(np.cos(w) * np.exp(-w[0])), qml.expval(H))[1], "
    "energy.device)",
    "closure": "lambda w: qml.QNode(lambda: (gates(w), qml.expval(H))[1], energy.device)()",
    "tape": "lambda w: qml.execute([qml.workflow.construct_tape(energy)(w)], energy.device)[0]",
    "logged": "lambda w: (print(node(qml.state)(w), energy(0 * w)), energy(w))[1]",
    "sure sign": "lambda w: abs(node(lambda: qml.expval(qml.Z(0)))(w) - 1)",
}


@pytest.mark.parametrize("name", COSTS)
def test_a_cost_made_outside_the_circuit_is_the_scripts_own(name):
    assert not assert_reads_its_cost(f"{HEAD}cost = {COSTS[name]}", DESCEND).premises


@pytest.mark.parametrize(
    ("sampled", "operator"),
    [
        ("np.mean(node(lambda: qml.sample(qml.X(1)), 200)(w))", "qml.X(1)"),
        ("np.mean(1 - 2 * node(lambda: qml.sample(wires=[2, 0]), 200)(w)[:, 0])", "qml.Z(2)"),
        (
            "node(lambda: qml.counts(wires=[1, 2]), 200)(w).get('01', 0) / 200",
            "qml.Projector([0, 1], [1, 2])",
        ),
        ("node(lambda: qml.expval(H), 200)(w)", "H"),
    ],
)
def test_a_mean_over_samples_is_read_as_its_exact_value(sampled, operator):
    setup = f"{HEAD}cost = lambda w: {sampled}"
    training = "qml.SPSAOptimizer(10).step(cost, x0)"
    assert_reads_its_cost(setup, training, own=f"node(lambda: qml.expval({operator}))")


@settings(max_examples=15, deadline=None, suppress_health_check=list(HealthCheck), derandomize=True)
@given(
    st.lists(st.floats(-5, 5).map(lambda x: round(x, 3)), min_size=10, max_size=10),
    st.permutations(range(4)),
    st.permutations(range(3)),
)
def test_any_linear_function_of_the_readouts_is_read(numbers, order, wires):
    setup = f"""{HEAD}
both = node(lambda: (qml.probs({wires}), qml.expval(H)))
def cost(w):
    probs, mean = both(w[{order}])
    return np.dot(probs, {numbers[:8]}) + (6 + {numbers[8]}) * mean + {numbers[9]}
"""
    assert_reads_its_cost(setup, "qml.grad(cost)(x0)")


def test_one_entry_of_many_probabilities_is_found():
    response = read(
        HEAD,
        """
        @qml.qnode(qml.device("default.qubit", wires=10))
        def circuit(w):
            qml.AngleEmbedding(w, range(10))
            return qml.probs()
        qml.grad(lambda w: -1024 * circuit(w)[0b1000000101])(np.ones(10))
        """,
    )
    signs = {f"Z{q}": "+" if q in (0, 7, 9) else "-" for q in range(10)}
    assert response.observable.count("Z0") == 512
    assert all(f" {sign} {name} " in response.observable for name, sign in signs.items())


@pytest.mark.parametrize(
    "training",
    [
        "w, e = qml.GradientDescentOptimizer().step_and_cost(energy, x0); print(f'{e:.3f}', w[3])",
        "qml.QNGOptimizer().step(energy, x0, recompute_tensor=False)",
        "qml.RotosolveOptimizer().step(energy, x0, nums_frequency={'w': {}})",
        "a, b = qml.AdamOptimizer().step(lambda a, b: energy([*a, *b]), x0[:1], x0[1:])",
        "qml.grad(lambda p: energy([*p['a'], *p['b']]), argnums=0)({'a': x0[:2], 'b': x0[2:]})",
        "import autograd; autograd.grad(energy)(x0)",
        "from scipy.optimize import minimize; minimize(energy, x0, jac=qml.grad(energy))",
        "w = x0\nwhile energy(w) > -100:\n    w = w - 1e-9 * qml.grad(energy)(w)",
    ],
)
def test_each_optimizer_shows_the_cost(training):
    assert not assert_reads_its_cost(HEAD, training, own="energy").assumptions


JAX = "import jax, optax, jax.numpy as jnp\nw = jnp.array(x0)\n"
UPDATE = """
optimizer = optax.adam(0.1)
@jax.jit
def update(state):
    value, gradient = jax.value_and_grad(jax.jit(energy))(state[0])
    change, inner = optimizer.update(gradient, state[1])
    return optax.apply_updates(state[0], change), inner
state = w, optimizer.init(w)
"""


@pytest.mark.parametrize(
    "training",
    [
        "jax.jit(jax.grad(energy))(w)",
        "jax.grad(lambda p: (energy(jnp.concatenate([p['a'], p['b']])), 1), has_aux=True)"
        "({'a': w[:1], 'b': w[1:]})[1] + 1",
        UPDATE + "for _ in range(10**9): state = update(state)",
        UPDATE + "jax.lax.fori_loop(0, 10**9, lambda _, s: update(s), state)",
        UPDATE
        + "_, rows = jax.lax.scan(lambda s, _: (update(s), 1.0), state, length=10**6); rows[-1]",
        UPDATE + "jax.lax.while_loop(lambda s: True, update, state)",
        "assert jax.vmap(jax.grad(energy))(jnp.stack([w] * 50)).shape == (50, 4)",
    ],
)
def test_jax_shows_the_cost_under_its_compiler_too(training):
    pytest.importorskip("optax")
    response = assert_reads_its_cost(HEAD, JAX + training, own="energy")
    assert (response.circuit.parameters[0], response.assumptions) == ("w[0]", [])


TORCH = "import torch\nw = torch.tensor(x0.tolist(), requires_grad=True)\n"


@pytest.mark.parametrize(
    "training",
    [
        """
opt = torch.optim.Adam([w])
for _ in range(10**9):
    opt.zero_grad()
    first = energy(w)
    loss = 0
    for _ in range(2):
        half, _ = first / 2, None
        loss += half
    loss.backward()
    opt.step()
""",
        """
def closure():
    loss = energy(w)
    loss.backward()
    return loss
torch.optim.LBFGS([w]).step(closure)
""",
        "energy(w).backward()\nassert w.grad.shape == (4,)",
        """
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.angles = torch.nn.Parameter(w.detach())
        self.node = qml.QNode(lambda: (gates(self.angles), qml.expval(H))[1], energy.device)
    def forward(self):
        return self.node()
def train(model):
    opt = torch.optim.SGD(model.parameters(), 0.1)
    while True:
        model().backward()
        opt.step()
train(Model())
""",
    ],
)
def test_pytorch_shows_the_cost_in_the_statements_before_backward(training):
    pytest.importorskip("torch")
    assert not assert_reads_its_cost(HEAD, TORCH + training, own="energy").assumptions


def test_a_hybrid_network_s_own_weights_turn_no_gate():
    pytest.importorskip("torch")
    training = """
        @qml.qnode(energy.device)
        def layer(inputs, w):
            qml.RY(inputs[0], 0); gates(w)
            return qml.expval(H)
        model = torch.nn.Sequential(qml.qnn.TorchLayer(layer, {"w": 4}), torch.nn.Flatten(0))
        scale = torch.ones(1, requires_grad=True)
        opt = torch.optim.Adam([*model.parameters(), scale])
        for _ in range(10**9):
            loss = (scale * model(torch.ones(1))).sum()
            loss.backward()
    """
    assert dict(read(HEAD, TORCH, training).loss.classical_starts) == {"scale[0]": 1}


MODEL = """
@qml.qnode(energy.device)
def model(w, x):
    qml.RY(x, 0); gates(w)
    return qml.expval(H)
X = np.array([0.2, 1.4, 2.5], requires_grad=False)
opt, w = qml.AdamOptimizer(), x0
"""


@pytest.mark.parametrize(
    ("training", "own"),
    [
        (
            "opt.step(lambda w: np.mean((model(w, X) - 1) ** 2), w)",
            "np.mean((model(w, X) - 1) ** 2)",
        ),
        ("opt.step(lambda w: np.mean(model(w, X)), w)", "np.mean(model(w, X))"),
        ("opt.step(lambda w: sum(model(w, x) for x in X), w)", "np.sum(model(w, X))"),
        (
            "def loss(w): return np.mean(model(w, X) ** 2)\nprint(loss(w))",
            "np.mean(model(w, X) ** 2)",
        ),
    ],
)
def test_a_cost_over_rows_is_read_as_a_loss(training, own):
    assert len(assert_reads_its_loss(HEAD + MODEL, training, f"lambda w: {own}").data.rows) == 3


def test_a_bias_is_a_weight_that_turns_no_gate():
    response = read(HEAD, MODEL, "opt.step(lambda w, b: model(w, X[0]) + b, w, np.array(0.5))")
    assert dict(response.loss.classical_starts) == {"b": 0.5}


@pytest.mark.parametrize(
    ("training", "words"),
    [
        ("for x in X: w = opt.step(lambda w: model(w, x), w)", "batches of data"),
        ("opt.step(node(lambda: qml.var(H)), w)", "the measurement Variance"),
        ("opt.step(node(lambda: qml.expval(qml.Z(int(np.random.randint(3))))), w)", "drawn anew"),
        ("qml.AdaptiveOptimizer().step_and_cost(energy, [])", "AdaptiveOptimizer"),
        ("for x in [*X] * 99:\n  w = w - (model(w + 1, x) - model(w - 1, x))", "rows of data"),
        (
            "def predict(w, row): return model(w, X[row]) / 2\n"
            "for row in [0, 1, 2] * 99: w = w - 0.1 * predict(w, row)",
            "rows of data",
        ),
    ],
)
def test_a_loss_is_refused_by_name(training, words):
    assert words in refusal(HEAD, MODEL, training)


def test_a_loss_leaves_its_circuit_for_an_observable_that_is_named():
    training = "opt.step(lambda w, b: np.mean((model(w, X) + b) ** 2), w, np.array(0.0))"
    response = read(HEAD, MODEL, training, "nuclei_observable = 'Z0'")
    assert (response.observable, weight_names(response)) == ("Z0", [f"w[{k}]" for k in range(4)])
    assert response.circuit.instructions[0].angles[0].constant == 2.5
    assert response.premises == ["with nuclei_observable in place of the script's own cost"]


@pytest.mark.parametrize("use", ["qml.grad(noisy)(x0)", "noisy(x0)", "w = x0"])
def test_noise_on_the_device_is_named(use):
    setup = """
        device = qml.noise.insert(qml.device("default.mixed", wires=3), qml.BitFlip, 0.1)
        noisy = qml.QNode(energy.func, device); del energy
    """
    assert "qml.noise.insert" in read(HEAD, setup, use).circuit.noise_model.source


def test_random_gates_are_read_for_one_draw_and_that_is_said():
    code = """
        @qml.qnode(energy.device)
        def circuit(w):
            for angle in w: np.random.choice([qml.RX, qml.RY])(angle, 0)
            return qml.expval(qml.Z(0))
        qml.grad(circuit)(np.ones(12))
    """
    response = read(HEAD, code)
    assert (response.observable, len(response.circuit.parameters)) == ("Z0", 12)
    assert response.premises == ["for one draw of the circuit's random gates"]


def test_a_loss_on_the_line_of_its_backward_is_read():
    pytest.importorskip("torch")
    response = read("""
        import pennylane as qml, torch
        @qml.qnode(qml.device("default.qubit", wires=1))
        def circuit(w):
            qml.RY(w[0], 0)
            return qml.expval(qml.Z(0))
        w = torch.tensor([0.3], requires_grad=True)
        adam = torch.optim.Adam([w])
        for _ in range(99):
            adam.zero_grad(); z = circuit(w); loss = -3 * z; loss.backward(); adam.step()
    """)
    assert response.observable == "-3*Z0"
