"""The `qassay` and `qsolve` commands, as their parsers know them."""

import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import typer.main

from qassay_cli.main import app as qassay_app
from qsolve._cli import app as qsolve_app
from reference.markdown import escaped, link_to, table

_METAVARS = {int: "N", float: "NUMBER", Path: "PATH"}


@dataclass(frozen=True)
class Parameter:
    """An option, or an argument if it has no flags. A switch has no `metavar`."""

    flags: tuple[str, ...]
    metavar: str
    choices: tuple[str, ...]
    required: bool
    default: str
    limits: str
    help: str

    @property
    def usage(self) -> str:
        return f"{', '.join(self.flags)} {self.metavar}".strip()


@dataclass(frozen=True)
class Command:
    """A program, such as `qassay`, or one of its commands, such as `qassay lint`."""

    name: str
    help: str
    parameters: list[Parameter]


def commands() -> dict[str, Command]:
    """Returns each program and then its commands, by name."""
    found = {}
    for program, app in (("qassay", qassay_app), ("qsolve", qsolve_app)):
        group: Any = typer.main.get_command(app)
        members = {f"{program} {name}": member for name, member in group.commands.items()}
        for name, command in {program: group, **members}.items():
            parameters = [_parameter(given) for given in command.params if not given.hidden]
            found[name] = Command(name, inspect.cleandoc(command.help or ""), parameters)
    return found


def _parameter(given: Any) -> Parameter:
    is_option = given.param_type_name == "option"
    is_switch = is_option and given.is_flag
    kind = given.type_descriptor.annotation
    kind = get_args(kind)[0] if get_origin(kind) is list else kind
    choices = get_args(kind) if get_origin(kind) is Literal else ()
    if isinstance(kind, type) and issubclass(kind, Enum):
        choices = tuple(member.value for member in kind)
    metavar = "|".join(choices) or (
        _METAVARS.get(kind, "TEXT") if is_option else given.name.upper()
    )
    if not is_option and given.nargs < 0:
        metavar += "..."
    default = given.show_default if isinstance(given.show_default, str) else given.default
    ends = (("at least", given.min), ("at most", given.max))
    return Parameter(
        flags=tuple(sorted([*given.opts, *given.secondary_opts], key=len)) if is_option else (),
        metavar="" if is_switch else given.metavar or metavar,
        choices=choices,
        required=given.required,
        default="" if default is None or is_switch else str(default),
        limits=" and ".join(f"{words} {end:,}" for words, end in ends if end is not None),
        help=given.help or "",
    )


def reference(program: str) -> str:
    """Returns links to the program's commands, and a section for each."""
    top, *members = (found for name, found in commands().items() if name.split()[0] == program)
    index = ", ".join(link_to(member.name) for member in members)
    options = (f"`{program} {found.usage}`: {escaped(found.help)}" for found in top.parameters)
    homes: dict[Parameter, str] = {}
    for member in members:
        for found in member.parameters:
            homes.setdefault(found, member.name)
    sections = (part for member in members for part in _section(member, homes))
    return "\n\n".join([escaped(top.help), index, *options, *sections])


def _section(command: Command, homes: dict[Parameter, str]) -> Iterator[str]:
    """Describes each parameter only under its home, which is the first command that takes it."""
    words = [command.name]
    for found in command.parameters:
        if found.required:
            words.append(" ".join([*found.flags[-1:], found.metavar]))
        elif not found.flags:
            words.append(f"[{found.metavar}]")
    if any(found.flags and not found.required for found in command.parameters):
        words.append("[OPTIONS]")
    yield f"### {command.name}"
    yield f"`{' '.join(words)}`"
    yield from map(escaped, command.help.split("\n\n"))
    by_home: dict[str, list[Parameter]] = {}
    for found in command.parameters:
        by_home.setdefault(homes[found], []).append(found)
    if own := by_home.pop(command.name, []):
        rows = ((f"`{found.usage}`", _meaning(found)) for found in own)
        yield table(("Argument or option", "Meaning"), rows)
    for home, shared in by_home.items():
        names = (found.flags[-1] if found.flags else found.metavar for found in shared)
        yield f"As for {link_to(home)}: {', '.join(f'`{name}`' for name in names)}."


def _meaning(found: Parameter) -> str:
    limits = f"{found.limits.capitalize()}." if found.limits else ""
    default = f"By default `{found.default}`." if found.default else ""
    return " ".join(filter(None, [escaped(found.help), limits, default]))
