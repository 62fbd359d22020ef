"""Redraws docs/pictures, by running the jobs that the manual shows.

Run it from the root with `tests` on `PYTHONPATH`. The picture of a report needs Chromium.
"""

import io
import tempfile
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

import qassay
from support.browser import start_browser

PICTURES = Path("docs/pictures")
_DOTS_PER_INCH = 160
_PAGE_WIDTH = 860


def save(name: str, png: bytes) -> None:
    """Writes a picture with a small palette, to keep the repository small."""
    picture = Image.open(io.BytesIO(png)).convert("RGB")
    picture.quantize(128, Image.Quantize.MAXCOVERAGE).save(PICTURES / f"{name}.png", optimize=True)


def save_figure(name: str, figure: Figure) -> None:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=_DOTS_PER_INCH, facecolor="white")
    save(name, png.getvalue())


def save_report(name: str, result: qassay.Analysis) -> None:
    """Saves the top of a result's page, as a browser shows it."""
    with tempfile.TemporaryDirectory() as folder, start_browser() as browser:
        page = Path(folder, "report.html")
        result.report(page)
        browser.open(page, _PAGE_WIDTH)
        save(name, browser.driver.get_screenshot_as_png())


def main() -> None:
    with qassay.Client() as client:
        notebook = "examples/learn_state.ipynb"
        study = client.analyze(notebook, analyses=["gradients", "scaling"])
        save_report("report", study)
        save_figure("notebook-scaling", study.figures()["scaling_shots"])
        save_figure("notebook-repair", client.repair(notebook).figures()["repair_shots"])

        molecule = client.analyze(
            "examples/hydrogen.py", analyses=["budget"], around="script", noise="fake:torino"
        )
        save_figure("molecule-budget", molecule.figures()["budget"])

        qaoa = client.analyze("examples/maxcut.py", analyses=["training"])
        save_figure("qaoa-restarts", qaoa.figures()["restarts"])

        classifier = client.analyze(
            "examples/iris/classifier.py",
            data="examples/iris/iris.csv",
            label="species",
            inputs="x",
            analyses=["training"],
            settings={"training": {"restarts": 4}},
        )
        save_figure("classifier-scores", classifier.figures()["held_out"])

        with tempfile.TemporaryDirectory() as folder:
            gate = client.search(target="fredkin", database=Path(folder, "gate.db"))
            save("gate-front", gate.picture.read_bytes())


if __name__ == "__main__":
    main()
