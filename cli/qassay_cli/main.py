"""The `qassay` command's entry point."""

import os
from collections.abc import Callable
from itertools import chain
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from qassay_cli.analyze import analyze
from qassay_cli.compare import compare
from qassay_cli.conjecture import conjecture
from qassay_cli.doctor import doctor
from qassay_cli.evaluate import audit, evaluate
from qassay_cli.examples import examples
from qassay_cli.export import export
from qassay_cli.lint.command import lint
from qassay_cli.repair import repair
from qassay_cli.search import search
from qassay_cli.serve.command import serve
from qassay_cli.verify import verify
from qassay_cli.workflows import run, test
from qassay_wire.ci_commands import escape_ci_commands

_JOBS: dict[str, tuple[Callable[..., None], ...]] = {
    "Get started": (examples, doctor),
    "Tell whether an ansatz will train": (analyze, compare, repair, lint),
    "Check and write up a saved result": (verify, export),
    "Run and test a workflow": (run, test),
    "Judge and search for circuits": (evaluate, audit, search, conjecture),
    "Serve": (serve,),
}


class _GroupedByJob(TyperGroup):
    """Lists commands under headings. Typer's own panels need Rich, which is slow to import."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for job, commands in _JOBS.items():
            names = [command.__name__ for command in commands]
            with formatter.section(job):
                formatter.write_dl([(n.ljust(width), self.commands[n].short_help) for n in names])


app = typer.Typer(
    cls=_GroupedByJob,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in chain(*_JOBS.values()):
    # An explicit summary is wrapped in the list of commands, where an implicit one is cut short.
    app.command(short_help=(command.__doc__ or "").partition("\n")[0])(command)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib import metadata

        typer.echo(f"qassay {metadata.version('qassay')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    """Test a quantum program before anyone spends machine time on it."""


def main() -> None:
    # gRPC's own messages are no use to a user, and would break a server's JSON log lines.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    escape_ci_commands()
    app(prog_name="qassay")
