"""The command `qassay conjecture`, which tests a claim about a family of circuits."""

import json
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from qassay import Client, QassayError
from qassay_cli import options
from qassay_cli.errors import exit_on_error
from qassay_cli.outputs import check_out, deliver
from qassay_cli.progress import progress_bar

# The errors that an unquoted `>`, `>=` or `!=` causes, since each means something else in YAML.
_BARE_COMPARISON = re.compile(r"""block scalar|start any token.*: +>|'!=|op` must be .* not ""\.""")


def conjecture(
    file: Annotated[
        Path | None,
        typer.Argument(exists=True, dir_okay=False, help="The conjecture, as JSON or YAML."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1, help="Chooses the circuits.")] = 0,
    schema: Annotated[
        bool, typer.Option("--schema", help="Show what a conjecture may say, and stop.")
    ] = False,
    as_json: options.AsJson = False,
    out: Annotated[
        Path | None,
        typer.Option(
            dir_okay=False,
            metavar="FILE",
            help="Also save the result, counterexamples included, as JSON.",
        ),
    ] = None,
    server: options.Server = None,
) -> None:
    """Test a claim about how a family of circuits trains.

    Exits with 1 if it is refuted, and not by its observable's normalization, or the test fails.
    """
    if schema:
        if file or out:
            raise typer.BadParameter("It takes no FILE and no --out.", param_hint="--schema")
        with exit_on_error(Path(), as_json, phase="discovery"), Client(server) as client:
            described = client.conjecture_schema()
        typer.echo(json.dumps(described) if as_json else "\n".join(_describe(described)))
        return
    if file is None:
        raise typer.BadParameter("Name a conjecture's file, or use --schema.", param_hint="FILE")
    check_out(out, file)
    from qassay.files.documents import read_document

    with exit_on_error(file, as_json, phase="discovery"):
        try:
            claim = read_document(file)
            with Client(server) as client, progress_bar("Starting") as progress:
                report = client.conjecture(claim, seed=seed, progress=progress)
        except QassayError as error:
            if _BARE_COMPARISON.search(error.message):
                error.message += ' In YAML, put a comparison in quotes, as in op: ">=".'
            raise
    deliver(report, as_json, out, failed=report.status != "complete" and not report.evidence)
    raise typer.Exit(report.status != "complete" or report.normalized_verdict == "refuted")


def _describe(schema: dict[str, Any]) -> Iterator[str]:
    limits = schema["limits"]
    yield "A conjecture"
    yield from _entry("id, statement", "A name, and the claim in words. Required.")
    yield from _entry("prediction", "{quantity, op, value}. Required.")
    yield from _entry("test_family", "Where circuits come from. Required, but may be {}.")
    yield from _entry(
        "feature_predicate",
        "{feature, op, value}, {all: [...]} or {any: [...]}. The ops are ==, != and in, and for "
        f"numbers <, <=, > and >=. {schema['predicate']['description']}",
    )
    yield from _entry("n_range", f"[min, max] qubits, up to {limits['n_max']}. Required.")
    yield from _entry("circuits", "How many: {} to {}. Required.".format(*limits["circuits"]))
    yield from _entry("points", "How many widths: {} to {}.".format(*limits["points"]))
    yield from _entry("dla_probe_qubits", "The width at which the Lie algebra is found.")
    usual = f"{limits['per_circuit_s']:g} and {limits['total_s']:g}"
    yield from _entry("budget", f"{{per_circuit_s, total_s}}. By default {usual}.")
    yield "\nQuantities"
    for quantity in schema["quantities"]:
        ops = ", ".join(quantity["ops"])
        yield from _entry(quantity["name"], f"{quantity['description']} Takes {ops}.")
    yield "\nKeys of test_family"
    for key, rule in schema["families"]["properties"].items():
        words = f"{rule['description']}{_allowed(rule)} By default {json.dumps(rule['default'])}."
        yield from _entry(key, words)
    yield "\nFeatures"
    for feature in schema["features"]:
        allowed = _allowed({"enum": feature.get("values")})
        yield from _entry(feature["key"], feature["description"] + allowed)


def _allowed(rule: dict[str, Any]) -> str:
    if rule.get("enum"):
        return f" One of {', '.join(rule['enum'])}."
    return f" From {rule['minimum']} to {rule['maximum']}." if "minimum" in rule else ""


def _entry(name: str, text: str) -> list[str]:
    start = f"  {name:<31}"
    return textwrap.wrap(text, 100, initial_indent=start, subsequent_indent=" " * len(start))
