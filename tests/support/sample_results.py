"""Results to make reports of."""

import functools
import json
import re
import tempfile
from html.parser import HTMLParser
from pathlib import Path

import qassay
from support.paths import TESTS

SAVED = TESTS / "saved" / "analysis_v1.json"

MARKUP = '</text></title></style><img src="planted.png" onerror="alert(1)"><script>x</script>'
# Short enough to be drawn whole on an axis or in a legend.
SHORT_MARKUP = ["<s>&amp;</s>", "_$\\frac{$", "$x^2$", "量子"]

# Under Z0, the parameters of line 6 have variances 1/2 and 0, and that of line 7 has 0.
MARKED_UP_SCRIPT = f"""\
from qiskit import QuantumCircuit  # {MARKUP}
from qiskit.circuit import Parameter
names = {[*SHORT_MARKUP, MARKUP]!r}
if params.get("n_qubits") == 3: raise ValueError(names[-1])
qc = QuantumCircuit(params.get("n_qubits", 2))
qc.rz(Parameter(names[0]), 0); qc.ry(Parameter(names[1]), 0)
for name in names[2:]: qc.rx(Parameter(name), 1)
# {{{{ 7 * 7 }}}} \u202e {"unbroken" * 100}
"""

# Under global Z on n qubits, each variance is 2^-n.
PRODUCT_SCRIPT = """\
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
n = params.get("n_qubits", 2)
qc = QuantumCircuit(n)
for qubit, angle in enumerate(ParameterVector("w", n)):
    getattr(qc, params.get("gate", "ry"))(angle, qubit)
"""

QUICK = {
    "scaling": {"qubits": [2, 3, 4, 6, 8]},
    "expressibility": {"pairs": 100},
    "entanglement": {"samples": 16},
    "landscape": {"resolution": 11},
    "training": {"steps": 80, "restarts": 6},
}
EVERY_ANALYSIS = ["gradients", "lie", *QUICK]


def analyze(server, code, observable, *, name="ansatz.py", **options) -> qassay.Analysis:
    with tempfile.TemporaryDirectory() as folder, client_of(server) as client:
        (Path(folder) / name).write_text(code)
        return client.analyze(Path(folder) / name, observable, check=False, **options)


def client_of(server) -> qassay.Client:
    return qassay.Client(server.grpc_address, token=server.token)


def once(make):
    """Shares a result among tests. They all use the one session's server."""
    made = []

    @functools.wraps(make)
    def get(server):
        made[:] = made or [make(server)]
        return made[0]

    return get


@once
def marked_up(server) -> qassay.Analysis:
    """Every analysis of a script with markup in its name, text, params, parameters and errors."""
    return analyze(
        server,
        MARKED_UP_SCRIPT,
        "Z0",
        name="<u>file.py",
        analyses=EVERY_ANALYSIS,
        settings=QUICK,
        params={MARKUP: MARKUP},
    )


@once
def compared(server) -> qassay.Comparison:
    """The first ansatz can reach the ground state, the second cannot move, and the third failed."""
    options = {"analyses": ["gradients", "scaling", "training"], "settings": QUICK}
    runs = [
        analyze(server, PRODUCT_SCRIPT, "preset:global_z", params={"gate": gate}, **options)
        for gate in ("ry", "rz")
    ]
    failure = qassay.QassayError("execution_error", MARKUP)
    return qassay.Comparison({SHORT_MARKUP[1]: runs[0], SHORT_MARKUP[0]: runs[1], MARKUP: failure})


def edited(result, edit, path: Path):
    """Saves a result, and lets `edit` change its JSON in place. Returns the path."""
    result.save(path)
    saved = json.loads(path.read_text())
    edit(saved)
    path.write_text(json.dumps(saved))
    return path


def words(html: str) -> str:
    """Returns a page's text, with white space collapsed."""
    pieces = []
    parser = HTMLParser()
    parser.handle_data = pieces.append
    parser.feed(re.sub(r"<style>.*?</style>", "", html, flags=re.S).replace("</td>", " </td>"))
    return " ".join("".join(pieces).split())
