"""`qassay evaluate` and `qassay audit`: is this machine-found circuit really good?"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from qassay import Client
from qassay.files.saved import check_version, invalid_file
from qassay_cli import candidates, options
from qassay_cli.progress import spinner
from qassay_engine.errors import QassayError
from qassay_wire.secrets import without_secrets

if TYPE_CHECKING:
    from qassay import Audit, Evaluation, EvaluatorDescription


def evaluate(
    program: Annotated[Path | None, candidates.PROGRAM] = None,
    evaluator: candidates.Evaluator = None,
    config_file: candidates.ConfigFile = None,
    config_values: candidates.ConfigValues = None,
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
    server: options.Server = None,
) -> None:
    """Score a program that builds a circuit.

    Exits with 1 if it is rejected or fails.
    """
    from qassay.files.source import read_code

    if list_evaluators:
        _list(evaluator, as_json, server)
        return
    if program is None:
        raise typer.BadParameter("Name a program, or use --list.", param_hint="PROGRAM")
    options.check_out(out, program, *filter(None, [config_file]))
    kind = evaluator or candidates.DEFAULT_EVALUATOR
    try:
        source, config = read_code(program), candidates.read_config(config_file, config_values)
        with Client(server) as client, spinner("Scoring"):
            record = client.evaluate(source, kind, config, seed=seed, stage=stage, entry=entry)
    except QassayError as error:
        options.fail(error, program, None, as_json, phase="discovery")
    if record.status == "failed":
        options.leave(out)
        out = None
    _deliver(record, _request(source, kind, config, entry), as_json, out)
    if record.warnings and not (config or as_json):
        typer.echo(
            "No config was given, so that is for the default problem. "
            f"`qassay evaluate --list -e {kind}` shows it, and --set changes it.",
            err=True,
        )
    raise typer.Exit(record.status != "scored")


def audit(
    program: candidates.Program,
    record_file: Annotated[
        Path | None,
        typer.Option(
            "--record",
            "-r",
            exists=True,
            dir_okay=False,
            metavar="FILE",
            help="The record to check, as `qassay evaluate --out` saves it. It supplies the "
            "evaluator, config, entry and seed. By default the program is scored first.",
        ),
    ] = None,
    evaluator: candidates.Evaluator = None,
    config_file: candidates.ConfigFile = None,
    config_values: candidates.ConfigValues = None,
    seed: candidates.Seed = 0,
    entry: candidates.Entry = "build",
    as_json: options.AsJson = False,
    out: options.Out = None,
    server: options.Server = None,
) -> None:
    """Check a program's score on an independent oracle.

    Exits with 0 only if the program has a score, and the audit finds it consistent.
    """
    from qassay.files.source import read_code

    options.check_out(out, program, *filter(None, [config_file, record_file]))
    try:
        source = read_code(program)
        claim, saved = _read_record(record_file) if record_file else (None, {})
        config = candidates.read_config(config_file, config_values, saved.get("config"))
        entry = saved.get("entry", entry) if entry == "build" else entry
        kind = evaluator or saved.get("kind") or candidates.DEFAULT_EVALUATOR
        with Client(server) as client:
            if claim is None:
                with spinner("Scoring"):
                    record = client.evaluate(source, kind, config, seed=seed, entry=entry)
                claim = record.to_json()["evaluation"]
                typer.echo(f"{record}\n", err=as_json)
            elif claim.setdefault("evaluator", {}).setdefault("kind", kind) != kind:
                raise typer.BadParameter("The record is another evaluator's.", param_hint="-e")
            with spinner("Auditing"):
                found = client.audit(source, claim, config, entry=entry)
    except QassayError as error:
        options.fail(error, program, None, as_json, phase="discovery")
    if claim["status"] == "failed":
        options.leave(out)
        out = None
    _deliver(found, _request(source, kind, config, entry) | {"evaluation": claim}, as_json, out)
    if without_secrets(str(saved.get("program", source))) != source:
        typer.echo(f"Warning: {program} has changed since that record was made.", err=True)
    raise typer.Exit(found.verdict != "consistent" or claim["status"] != "scored")


def _request(source: str, kind: str, config: dict[str, Any], entry: str) -> dict[str, Any]:
    return {"program": source, "evaluator": {"kind": kind, "config": config}, "entry": entry}


def _deliver(
    result: "Evaluation | Audit", request: dict[str, Any], as_json: bool, out: Path | None
) -> None:
    message = result.to_json()
    typer.echo(json.dumps(message) if as_json else str(result))
    options.save(out, {**message, "request": request})


def _read_record(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """Returns a record, and any `program`, `kind`, `config` and `entry` saved with it."""
    from qassay.files.documents import read_document

    data = read_document(path, as_json=True)
    check_version(data, path)
    match data:
        case {
            "evaluation": {"status": _, "evaluator": dict()} as record,
            "request": {"evaluator": {"config": dict()} as evaluator, "entry": str()} as request,
        }:
            return dict(record), {**request, **evaluator}
        case {"evaluation": {"status": _} as record} | ({"status": _} as record) if isinstance(
            record.get("evaluator", {}), dict
        ):
            return dict(record), {"kind": record.get("evaluator", {}).get("kind")}
    raise invalid_file(path, "is not an evaluation's record. Make one with `qassay evaluate --out`")


def _list(kind: str | None, as_json: bool, server: str | None) -> None:
    try:
        with Client(server) as client:
            listed = [found for found in client.evaluators() if kind in (None, found.kind)]
    except QassayError as error:
        options.fail(error, Path(), None, as_json, phase="discovery")
    if not listed:
        raise typer.BadParameter("There is no such evaluator.", param_hint="--evaluator")
    if as_json:
        evaluators = [found.model_dump() for found in listed]
        typer.echo(json.dumps({"type": "discovery_evaluators_result", "evaluators": evaluators}))
    else:
        typer.echo("\n\n".join("\n".join(_describe(found)) for found in listed))


def _describe(evaluator: "EvaluatorDescription") -> Iterator[str]:
    from qassay_wire.text import prose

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
