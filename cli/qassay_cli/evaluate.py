"""The commands `qassay evaluate` and `qassay audit`, which score a program and check its score."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from qassay import Client
from qassay.client import starting_client
from qassay_cli import candidates, options
from qassay_cli.errors import exit_on_error
from qassay_cli.outputs import AnalysisOutputs, Csv, Latex, check_out, deliver
from qassay_cli.progress import spinner
from qassay_wire.secrets import without_secrets
from qassay_wire.text import prose

if TYPE_CHECKING:
    from qassay import EvaluatorDescription, Target

# The keys of a saved config that `--target` replaces.
_TARGETS = ("target", "hamiltonian")


def evaluate(
    program: Annotated[Path | None, candidates.PROGRAM] = None,
    target: candidates.Target = None,
    big_endian: candidates.BigEndian = False,
    coupling: candidates.Coupling = None,
    device: candidates.Device = None,
    evaluator: candidates.Evaluator = None,
    config_file: candidates.ConfigFile = None,
    values: candidates.ConfigValues = None,
    stage: Annotated[
        Literal["screen", "full", "confirm"],
        typer.Option(case_sensitive=False, help="screen is cheaper, and confirm more patient."),
    ] = "full",
    seed: candidates.Seed = 0,
    entry: candidates.Entry = "build",
    list_evaluators: Annotated[
        bool, typer.Option("--list", help="Show the evaluators and their configs, and stop.")
    ] = False,
    as_json: options.AsJson = False,
    out: options.Out = None,
    csv: Csv = None,
    latex: Latex = None,
    server: options.Server = None,
) -> None:
    """Score a program that builds a circuit.

    Exits with 1 if it is rejected or fails.
    """
    if list_evaluators:
        _list(evaluator, as_json, server)
        return
    if program is None:
        raise typer.BadParameter("Name a program, or use --list.", param_hint="PROGRAM")
    check_out(out, program, config_file, *candidates.target_files(target))
    tables = AnalysisOutputs(out=out, csv=csv, latex=latex)
    tables.check([], None, None)
    with exit_on_error(program, as_json, phase="discovery"):
        from qassay.files.source import read_code

        source, config = read_code(program), candidates.read_config(config_file, values)
        with starting_client(server, "runner", "discovery") as client, spinner("Scoring"):
            asked = client.read_target(
                target, evaluator, config, coupling=coupling, device=device, big_endian=big_endian
            )
            record = client.evaluate(source, target=asked, seed=seed, stage=stage, entry=entry)
    request = _request(source, asked, entry)
    deliver(record, as_json, out, failed=record.status == "failed", tables=tables, request=request)
    is_poor = record.warnings or record.metrics.get("meets_threshold") is False
    if is_poor and not (asked.config or as_json):
        typer.echo(
            "No target or config was given, so that is for the default problem. "
            f"`qassay evaluate --list -e {asked.evaluator}` shows it, and --set changes it.",
            err=True,
        )
    raise typer.Exit(record.status != "scored")


def audit(
    program: candidates.Program,
    record_file: Annotated[
        Path | None,
        options.existing_file(
            "--record",
            "-r",
            help="The record to check, as `qassay evaluate --out` saves it. It supplies the "
            "evaluator, config, entry and seed. By default the program is scored first.",
        ),
    ] = None,
    target: candidates.Target = None,
    big_endian: candidates.BigEndian = False,
    coupling: candidates.Coupling = None,
    device: candidates.Device = None,
    evaluator: candidates.Evaluator = None,
    config_file: candidates.ConfigFile = None,
    values: candidates.ConfigValues = None,
    seed: candidates.Seed = 0,
    entry: candidates.Entry = "build",
    as_json: options.AsJson = False,
    out: options.Out = None,
    server: options.Server = None,
) -> None:
    """Check a program's score on an independent oracle.

    Exits with 0 only if the program has a score, and the audit finds it consistent.
    """
    from qassay.files.documents import read_record
    from qassay.files.source import read_code

    check_out(out, program, config_file, record_file, *candidates.target_files(target))
    with exit_on_error(program, as_json, phase="discovery"):
        claim, saved = read_record(record_file) if record_file else (None, {})
        kept = {k: v for k, v in saved.get("config", {}).items() if not target or k not in _TARGETS}
        source, config = read_code(program), candidates.read_config(config_file, values, kept)
        entry = saved.get("entry", entry) if entry == "build" else entry
        with starting_client(server, "runner", "discovery") as client:
            kind = evaluator or saved.get("kind")
            asked = client.read_target(
                target, kind, config, coupling=coupling, device=device, big_endian=big_endian
            )
            kind = asked.evaluator
            if claim is None:
                with spinner("Scoring"):
                    record = client.evaluate(source, target=asked, seed=seed, entry=entry)
                claim = record.to_json()["evaluation"]
                typer.echo(f"{record}\n", err=as_json)
            elif claim.setdefault("evaluator", {}).setdefault("kind", kind) != kind:
                raise typer.BadParameter("The record is another evaluator's.", param_hint="-e")
            elif question := asked.question or (
                not (config_file or values) and claim.get("question")
            ):
                typer.echo("\n".join([*prose(str(question)), ""]), err=as_json)
            with spinner("Auditing"):
                found = client.audit(source, claim, target=asked, entry=entry)
    request = _request(source, asked, entry) | {"evaluation": claim}
    deliver(found, as_json, out, failed=claim["status"] == "failed", request=request)
    if without_secrets(str(saved.get("program", source))) != source:
        typer.echo(f"Warning: {program} has changed since that record was made.", err=True)
    raise typer.Exit(found.verdict != "consistent" or claim["status"] != "scored")


def _request(source: str, asked: "Target", entry: str) -> dict[str, Any]:
    evaluator = {"kind": asked.evaluator, "config": asked.config}
    return {"program": source, "evaluator": evaluator, "entry": entry}


def _list(kind: str | None, as_json: bool, server: str | None) -> None:
    with exit_on_error(Path(), as_json, phase="discovery"), Client(server) as client:
        listed = [found for found in client.evaluators() if kind in (None, found.kind)]
    if not listed:
        raise typer.BadParameter("There is no such evaluator.", param_hint="--evaluator")
    if as_json:
        evaluators = [found.model_dump() for found in listed]
        typer.echo(json.dumps({"type": "discovery_evaluators_result", "evaluators": evaluators}))
    else:
        typer.echo("\n\n".join("\n".join(_describe(found)) for found in listed))


def _describe(evaluator: "EvaluatorDescription") -> Iterator[str]:
    yield f"{evaluator.kind}: {evaluator.title}"
    yield from prose(evaluator.description)
    yield f"  The program defines {evaluator.entry_signature}"
    yield from _keys(evaluator.config_schema, evaluator.default_config, evaluator.config_schema, "")


def _keys(schema: Any, defaults: Any, root: Any, prefix: str) -> Iterator[str]:
    """Yields each key of a config as `--set` takes it, with its default."""
    if reference := schema.get("$ref"):
        schema = root["$defs"][reference.rpartition("/")[2]]
    for key, inner in schema["properties"].items():
        default = defaults.get(key)
        if isinstance(default, dict):
            yield from _keys(inner, default, root, f"{prefix}{key}.")
            continue
        shown = ",".join(map(str, default)) if isinstance(default, list) else default
        yield f"  {prefix}{key}={'' if shown is None else shown}"
        if words := inner.get("description"):
            yield f"      {' '.join(words.split())}"
