"""Turns one cell of a notebook into Python, line for line.

IPython's own syntax becomes calls to the builtin that `SHELL` names, which the runner provides.
They have the form that `jupyter nbconvert` gives to calls on `get_ipython()`.
"""

import ast
import itertools
import re
import shlex
import warnings
from collections.abc import Iterator

from qassay_frontends.syntax_trees import DEFINITIONS

SHELL = "__shell__"

_MAGICS_THAT_RUN_THEIR_CELL = ("capture", "prun", "time", "timeit")
_MAGICS_THAT_WRITE_THEIR_CELL = ("file", "writefile")
_CELL_MAGIC = re.compile(r"((?:[ \t]*+(?:#.*+)?\n)*+)[ \t]*%%(\w+|!)(.*)\n?")
_FIRST_INDENT = re.compile(r"^([ \t]*+)[^#\s]", re.MULTILINE)
_LEAD = r"(?P<lead>[ \t]*+(?:[\w.,()\[\]* ]++=[ \t]*+(?=[%!]))?)"
_TIMED = re.compile(_LEAD + r"%time[ \t]+(?=[^\s#])")
_COMMAND = re.compile(
    _LEAD
    + r"""(?:
        !++
        | %(?P<magic>\w+)
        | (?P<bare>pip3?|conda|mamba|cd|ls|mkdir|run|matplotlib|load_ext)
          (?=[ \t]++(?!(?:and|or|if|in|is|not)\b)[\w.~/])
        | (?P<help>\?|[\w.*()\[\]]++\?\??[ \t]*$)
    )(?P<rest>(?:\\\n|.)*+)""",
    re.VERBOSE | re.MULTILINE,
)
# Strings and comments are matched only so that the brackets and line ends in them are not.
_TOKEN = re.compile(
    r"""(\"{3}|'{3})(?:\\.|[^\\])*?(?:\1|\Z) | (["'])(?:\\.|[^\\\n])*?\2 | \#[^\n]* | \\\n
    | (?P<open>[(\[{]) | (?P<close>[)\]}]) | (?P<end>\n)""",
    re.VERBOSE | re.DOTALL,
)


def cell_to_python(cell: str) -> str:
    """Returns Python that does what a cell does, with each statement on the same line.

    A cell that cannot be compiled raises its `SyntaxError` only when it is reached, as in Jupyter.

    Examples:
        >>> cell_to_python("%time n = 7 % 4")
        'n = 7 % 4'
        >>> cell_to_python("!pip install cirq")
        "__shell__.system('pip install cirq')"
    """
    with warnings.catch_warnings(action="ignore"):
        try:
            python = _fit_into_script(_without_ipython_syntax(cell))
            compile(python, "<cell>", "exec", dont_inherit=True)
        except SyntaxError as error:
            return "\n" * ((error.lineno or 1) - 1) + f"raise SyntaxError({error.msg!r})"
        except (ValueError, RecursionError, MemoryError):
            return "raise SyntaxError('Python cannot compile this cell')"
    return python


def run_arguments(line: str) -> tuple[list[str], list[str]]:
    """Returns the options of `%run`, and the file to run followed by its arguments.

    Examples:
        >>> run_arguments("-i './my model' --depth 2  # Slow.")
        (['-i'], ['./my model.py', '--depth', '2'])
    """
    words = magic_words(line)
    options = list(itertools.takewhile(lambda word: word.startswith("-"), words))
    command = words[len(options) :]
    if command and not command[0].endswith((".py", ".ipynb")):
        command[0] += ".py"
    return options, command


def magic_words(line: str) -> list[str]:
    """Splits a magic's arguments as a shell does, or at spaces if a quote is left open."""
    try:
        return shlex.split(line, comments=True)
    except ValueError:
        return line.split()


def _without_ipython_syntax(cell: str) -> str:
    if magic := _CELL_MAGIC.match(cell):
        comments, name, arguments, body = magic[1], magic[2], magic[3].strip(), cell[magic.end() :]
        sent = body if name in _MAGICS_THAT_WRITE_THEIR_CELL else ""
        call = f"{comments}{SHELL}.run_cell_magic({name!r}, {arguments!r}, {sent!r})"
        runs_body = name in _MAGICS_THAT_RUN_THEIR_CELL
        return f"{call}\n{_without_ipython_syntax(body)}" if runs_body else call
    if cell.strip() in ("ls", "pwd"):
        return "pass"
    try:
        ast.parse(cell)
    except SyntaxError:
        if indent := _FIRST_INDENT.search(cell):
            cell = re.sub(f"(?m)^{indent[1]}", "", cell)
        return "\n".join(_statements(cell))
    return cell


def _statements(cell: str) -> Iterator[str]:
    """Yields a cell's logical lines as Python. Only the start of one can be IPython's syntax."""
    start = 0
    while start <= len(cell):
        if timed := _TIMED.match(cell, start):
            end = _logical_line_end(cell, timed.end())
            yield timed["lead"] + cell[timed.end() : end]
        elif command := _COMMAND.match(cell, start):
            end = command.end()
            yield command["lead"] + _call(command) + "\n" * command[0].count("\n")
        else:
            end = _logical_line_end(cell, start)
            yield cell[start:end]
        start = end + 1


def _logical_line_end(cell: str, start: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(cell, start):
        depth += bool(token["open"]) - bool(token["close"])
        if token["end"] and depth <= 0:
            return token.start()
    return len(cell)


def _call(command: re.Match[str]) -> str:
    arguments = command["rest"].replace("\\\n", " ").strip()
    if command["help"]:
        return "pass"
    if name := command["magic"] or command["bare"]:
        return f"{SHELL}.run_line_magic({name!r}, {arguments!r})"
    return f"{SHELL}.system({arguments!r})"


def _fit_into_script(cell: str) -> str:
    """Rewrites what a cell may have at its top level, but the middle of a script may not."""
    if not re.search(r"\b(?:await|global|__future__)\b", cell):
        return cell
    text = cell.encode()  # A node's columns count bytes.
    line_starts = [0, *(newline.end() for newline in re.finditer(b"\n", text))]
    edits = []
    for node in _top_level_nodes(ast.parse(cell)):
        if isinstance(node, ast.Await | ast.Global | ast.ImportFrom):
            start = line_starts[node.lineno - 1] + node.col_offset
            end = line_starts[(node.end_lineno or 1) - 1] + (node.end_col_offset or 0)
            if isinstance(node, ast.Await):
                edits += [(start, start + len("await"), f"{SHELL}.loop_runner("), (end, end, ")")]
            elif isinstance(node, ast.Global) or node.module == "__future__":
                edits.append((start, end, "pass" + "\n" * text.count(b"\n", start, end)))
    for start, end, replacement in sorted(edits, reverse=True):
        text = text[:start] + replacement.encode() + text[end:]
    return text.decode()


def _top_level_nodes(parent: ast.AST) -> Iterator[ast.AST]:
    for node in ast.iter_child_nodes(parent):
        if not isinstance(node, DEFINITIONS):
            yield node
            yield from _top_level_nodes(node)
