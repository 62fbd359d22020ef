"""What a script gets in place of a missing library, a wait or an IBM account."""

import builtins
import io
import sys
import time

import pytest

from qassay.v1.runner_pb2 import Source
from qassay_frontends import hooks
from qassay_runner.scripts.layout import main_module
from qassay_runner.scripts.stand_ins import install_stand_ins

MISSING = "IPython google.colab plotly progressbar rich scienceplots seaborn tensorboard tqdm"


class Hider:
    """Makes libraries missing, whether or not they are installed."""

    def find_spec(self, name, path, target=None):
        if name in MISSING.split():
            raise ModuleNotFoundError(name=name)


@pytest.fixture(autouse=True)
def bare_installation(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setattr(sys, "meta_path", [Hider(), *sys.meta_path])
    for name in list(sys.modules):
        if name.partition(".")[0] in MISSING.split():
            monkeypatch.delitem(sys.modules, name)
    yield
    for name in ("own_plots", "some_library"):
        sys.modules.pop(name, None)


def run(code):
    notes = []
    with hooks.scope(), main_module(Source()) as namespace:
        install_stand_ins(notes.append)
        exec(code, namespace)
    return namespace.get("x"), notes


def test_a_missing_library_takes_any_call_and_is_noted():
    code = """
import seaborn as sns, plotly.graph_objects as go, plotly.express, seaborn
from seaborn import *
from IPython.display import Image, clear_output
figure = go.Figure(data=[go.Scatter(x=[1])]) + plotly.express.line()
figure.layout["title"].text = f"{figure:>9}"
class Plot(go.Figure):
    def __init__(self): super().__init__(1, a=2)
with sns.axes_style("white") as style:
    @sns.decorate(1)
    def f(): return 3
x = f(), bool(figure), isinstance(Plot(), go.Figure), sns.color_palette("deep", 2)
"""
    x, notes = run(code)
    assert x == (3, True, False, ["C0", "C1"])
    assert [note.split()[4] for note in notes] == ["seaborn", "plotly"]


@pytest.mark.parametrize(
    "use",
    ["float(v)", "range(v)", "list(v)", "len(v)", "2 * v", "v == 'a'", "v > 1", "not v", "1 in v",
     "np.array(v)", "np.array([v, 1.0])", "np.ones(2) * v"],
)  # fmt: skip
def test_a_stand_in_never_passes_for_data(use):
    with pytest.raises(TypeError, match=r"seaborn.load_dataset\(\).values"):
        run(f"import numpy as np, seaborn; v = seaborn.load_dataset('iris').values; {use}")


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("from tqdm.auto import tqdm; tqdm.write('a'); bar = tqdm([4, 5], desc='a')", [4, 5]),
        ("import tqdm; bar = tqdm.trange(1, 3, leave=False); bar.set_postfix(a=1)", [1, 2]),
        ("from tqdm.notebook import tqdm; bar = tqdm(iterable=iter('ab'))", ["a", "b"]),
        ("from tqdm.contrib import tenumerate; bar = tenumerate('a')", [(0, "a")]),
        ("from rich.progress import track; bar = track(range(2), 'Training')", [0, 1]),
        ("import progressbar; bar = progressbar.ProgressBar(max_value=2)(range(2))", [0, 1]),
    ],
)
def test_a_progress_bar_yields_its_items(code, expected):
    assert run(f"{code}; x = list(bar)")[0] == expected


def test_settings_come_back_from_an_experiment_tracker():
    code = """
import argparse, wandb
with wandb.init(config=argparse.Namespace(n=4)) as run:
    wandb.config.update({"depth": 2}, allow_val_change=True)
    wandb.log({"loss": 1})
    x = run.config.n, wandb.config["depth"]
"""
    assert run(code)[0] == (4, 2)


def test_only_the_users_files_get_a_stand_in(tmp_path, monkeypatch):
    probe = "try:\n    import seaborn\n    has = True\nexcept ImportError:\n    has = False\n"
    for path in ("project/own_plots.py", "some_library.py"):
        (tmp_path / path).write_text(probe + "shell = get_ipython() is not None")
    monkeypatch.syspath_prepend(tmp_path)
    code = "import own_plots as a, some_library as b; x = a.has, a.shell, b.has, b.shell"
    assert run(code)[0] == (True, True, False, False)
    assert "seaborn" not in sys.modules


def test_other_missing_modules_are_still_missing():
    with pytest.raises(ModuleNotFoundError, match="no_such_physics"):
        run("import no_such_physics")


def test_a_script_that_asks_whether_it_is_in_colab_is_not():
    assert run("try:\n    import google.colab\nexcept ImportError:\n    x = 1")[0] == 1
    code = (
        "import google.protobuf, google.colab; google.colab.drive.mount('a'); x = google.protobuf"
    )
    assert run(code)[0] is sys.modules["google.protobuf"]


def test_a_missing_librarys_style_is_skipped():
    run("import scienceplots, matplotlib.pyplot as plt; plt.style.use('science')")


def test_a_script_does_not_wait():
    began = time.monotonic()
    run("import matplotlib.pyplot as plt; plt.pause(60)")
    assert time.monotonic() - began < 30


def test_everything_is_put_back():
    before = dict(vars(builtins)), io.open
    with pytest.raises(ZeroDivisionError):
        run("import seaborn; 1 / 0")
    assert (vars(builtins), io.open) == before


ACCOUNT = """
from qiskit_ibm_runtime import Batch, QiskitRuntimeService, Session
QiskitRuntimeService.save_account(channel="ibm_quantum", token="SECRET", overwrite=True)
service = QiskitRuntimeService(channel="ibm_quantum", token="SECRET")
"""


@pytest.mark.parametrize(
    ("request_", "name"),
    [
        ("service.backend('ibm_brisbane')", "fake_brisbane"),
        ("service.get_backend('ibmq_manila')", "fake_manila"),
        ("service.backend(name='ibm_atlantis')", "fake_fez"),
        ("service.backend('ibmq_qasm_simulator')", "aer_simulator"),
        ("service.least_busy(operational=True, simulator=False, min_num_qubits=127)", "fake_fez"),
        ("service.least_busy(filters=lambda b: b.num_qubits == 127)", "fake_brisbane"),
        ("service.backend(service.backends(operational=True)[1].name)", "fake_torino"),
        ("Session(service=service, backend='ibm_kyiv')._backend", "fake_kyiv"),
        ("Batch(backend=service.backend('ibm_kyiv'), max_time='1h')._backend", "fake_kyiv"),
    ],
)
def test_an_ibm_account_gives_fake_devices(request_, name):
    device, [note] = run(f"{ACCOUNT}x = {request_}")
    assert (device.name, device._qassay_stand_in) == (name, True)
    assert name in note
    assert "SECRET" not in note


def test_a_fake_device_that_the_script_chose_is_no_stand_in():
    code = "from qiskit_ibm_runtime.fake_provider import FakeManilaV2; x = FakeManilaV2()"
    device, notes = run(f"{ACCOUNT}{code}; Session(x)")
    assert not hasattr(device, "_qassay_stand_in")
    assert notes == []


def test_an_earlier_job_is_refused_by_name():
    with pytest.raises(LookupError, match="no IBM account"):
        run(f"{ACCOUNT}service.job('abc')")
