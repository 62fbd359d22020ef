"""The command `qassay lint`: its options, and the order of its steps."""

import functools
import itertools
from pathlib import Path
from typing import Annotated, Literal

import typer

from qassay import Client
from qassay_cli import options
from qassay_cli.errors import exit_on_error
from qassay_cli.lint.scripts import find_targets
from qassay_cli.lint.silencing import chosen_rules
from qassay_cli.progress import progress_bar


def lint(
    paths: Annotated[
        list[Path],
        typer.Argument(
            exists=True,
            metavar="PATH...",
            help="Scripts, notebooks, OpenQASM files, workflows, or folders to search for "
            "qsolve.yaml, .qasm files, and scripts and notebooks that import a quantum framework.",
        ),
    ],
    select: Annotated[
        list[str] | None,
        typer.Option(metavar="CODES", help="Only these codes or prefixes, such as TRN001,E04."),
    ] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="CODES", help="Not these codes or prefixes.")
    ] = None,
    output_format: Annotated[
        Literal["text", "json", "sarif", "github"] | None,
        typer.Option("--format", "--output-format", case_sensitive=False, help="By default text."),
    ] = None,
    as_json: Annotated[
        bool,
        typer.Option(
            "--json", help="Print the protocol's message, a line for each script or workflow."
        ),
    ] = False,
    observable: options.Observable = None,
    params: options.Params = None,
    circuit_variable: options.CircuitVariable = None,
    budget: Annotated[
        float, typer.Option(metavar="SECONDS", help="The time for each script's rules.")
    ] = 10,
    server: options.Server = None,
) -> None:
    """Check ansätze for obstacles to training, and workflows for what would stop a run.

    This runs each script, in the sandbox. Nothing in a workflow's folder is run.
    `# noqa: TRN004` silences a rule on its line, and `# qassay: noqa` a whole file.
    In OpenQASM, those comments start with `//`.
    Exits with 1 if there are findings or a script fails.
    """
    if as_json and output_format not in (None, "json"):
        raise typer.BadParameter("Give either it or --format.", param_hint="--json")
    if not budget > 0:
        raise typer.BadParameter("Give a number of seconds above 0.", param_hint="--budget")
    rules = chosen_rules(select, ignore)
    values = options.read_assignments(params, "--param")
    unreadable: list[OSError] = []
    scripts, workflows = find_targets(paths, unreadable.append)
    from qassay_cli.lint.formats import show
    from qassay_cli.lint.outcome import LintFailure, LintOutcome, unreadable_folder
    from qassay_cli.lint.run import lint_scripts, lint_workflow
    from qassay_wire.protocol import params_to_proto

    found_count = len(scripts) + len(workflows) + len(unreadable)
    outcomes: list[LintOutcome] = []
    with exit_on_error(paths[0], as_json, observable):
        params_to_proto(values)  # A bad value is one mistake, not one in each script.
        with Client(server) as client, progress_bar("Linting") as progress:
            call = functools.partial(
                client.lint,
                observable=observable,
                params=values,
                circuit_variable=circuit_variable,
                budget_seconds=budget,
            )
            attempts = itertools.chain(
                map(unreadable_folder, unreadable),
                lint_scripts(scripts, call, rules),
                (lint_workflow(client, folder, rules) for folder in workflows),
            )
            for done, outcome in enumerate(attempts, 1):
                progress("Linting", done / found_count, f"{done:,} of {found_count:,} done")
                if outcome:
                    outcomes.append(outcome)
    show(outcomes, "protocol" if as_json else output_format or "text", found_count)
    raise typer.Exit(any(isinstance(one, LintFailure) or one.findings for one in outcomes))
