"""Lints a workflow's Python without running it (E030 to W043)."""

import ast
import json
import platform
import re
import sys
import unicodedata
import warnings
from collections.abc import Iterator
from pathlib import Path

from qsolve._folder.files import path_inside
from qsolve._folder.repository import Repository
from qsolve._lint.documents import LintedFile
from qsolve._lint.findings import Finding, finding

ALLOWED_MODULES = frozenset(
    {"qsolve", "numpy", "scipy", "sklearn", "qiskit", "qiskit_aer", "pyscf"}
    | {"pydantic", "jsonschema", "yaml", "typer", "rich"}
)
RISKY_IMPORTS = frozenset(
    {"subprocess", "socket", "ctypes", "pickle", "marshal", "shelve", "multiprocessing"}
)
RISKY_CALLS = frozenset({"eval", "exec", "compile", "__import__"})

_IMPORTING_CALLS = frozenset({"import_module", "__import__"})
_WATCHED_WORD = re.compile(rf"(?:{'|'.join(sorted(RISKY_CALLS | _IMPORTING_CALLS))})\b")
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")

_LOCK_FILE = "requirements.lock"
_REQUIREMENT = re.compile(r"\s*+([A-Za-z0-9][\w.-]*+)(?![+:/])")
_IMPORT_NAMES = {
    "scikit_learn": "sklearn",
    "pyyaml": "yaml",
    "pillow": "PIL",
    "opencv_python": "cv2",
}


def locked_modules(root: Path) -> frozenset[str]:
    """Returns the import names of the packages in a workflow's `requirements.lock`, if any."""
    try:
        path = path_inside(Path(root), _LOCK_FILE)
        content = path.read_bytes() if path.is_file() else b""
    except (OSError, ValueError):
        return frozenset()
    lines = content.decode(json.detect_encoding(content), "replace").splitlines()
    names = (re.sub("[-.]", "_", m[1].lower()) for m in map(_REQUIREMENT.match, lines) if m)
    return frozenset(_IMPORT_NAMES.get(name, name) for name in names)


def check_entrypoint(
    repository: Repository, entrypoint: str, manifest: LintedFile
) -> Iterator[Finding]:
    module, _, name = entrypoint.partition(":")
    if module.partition(".")[0] == "qsolve":
        return
    stem = module.replace(".", "/")
    # In the order in which Python would find them.
    choices = [f"{top}{stem}{end}" for top in ("", "src/") for end in ("/__init__.py", ".py")]
    path = next(filter(repository.sizes.__contains__, choices), None)
    if path is None:
        message = f"The entrypoint's module {module!r} is in neither the root nor src/. "
        yield manifest.finding("E030", f"{message}Add {stem}.py, or correct it.", "entrypoint")
        return
    parsed = _parse(repository, path)
    if not isinstance(parsed, Finding) and name not in _top_level_names(parsed[0]):
        yield finding(
            "E030",
            f"The entrypoint names {name!r}, but {path} has no top-level class, function or plain "
            "assignment of that name. Define it there, or name the module that does.",
            path,
        )


def check_code(repository: Repository) -> Iterator[Finding]:
    available = {*sys.stdlib_module_names, *ALLOWED_MODULES, *_own_modules(repository)}
    locked = locked_modules(repository.root)
    for path in repository.sizes:
        if not path.endswith(".py") or "tests" in path.split("/")[:-1]:
            continue
        parsed = _parse(repository, path)
        if isinstance(parsed, Finding):
            yield parsed
            continue
        tree, text = parsed
        for module, line in _imports(tree):
            if module in RISKY_IMPORTS:
                message = f"{module} is a risky import, and may fail in the sandbox. Do without it."
                yield finding("W041", message, path, line)
            elif module not in available:
                yield finding(*_unavailable(module, module in locked), path, line)
        # Visiting every expression costs more than parsing, and few files need it.
        if _WATCHED_WORD.search(unicodedata.normalize("NFKC", text)):
            yield from _check_calls(tree, path)


def _parse(repository: Repository, path: str) -> tuple[ast.Module, str] | Finding:
    """Returns a file's tree and text, or else its E031."""
    line = None
    try:
        content = repository.read(path)
        text = content.decode()
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(content), text
    except OSError as error:
        fault = f"cannot be read: {error.strerror}. Check its permissions."
    except UnicodeDecodeError as error:
        fault, line = "is not UTF-8. Save it as UTF-8.", content.count(b"\n", 0, error.start) + 1
    except (SyntaxError, ValueError) as error:
        fault = f"does not parse in Python {platform.python_version()}: {error.args[0]}."
        line = getattr(error, "lineno", None) or None
    except (RecursionError, MemoryError):
        fault = "is too large or too deeply nested to parse. Split its longest expression."
    return finding("E031", f"This file {fault}", path, line)


def _top_level_names(tree: ast.Module) -> Iterator[str]:
    for statement in tree.body:
        if isinstance(statement, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            yield statement.name
        elif isinstance(statement, ast.Assign):
            yield from (target.id for target in statement.targets if isinstance(target, ast.Name))


def _own_modules(repository: Repository) -> Iterator[str]:
    yield "src"
    for path in repository.sizes:
        name, is_folder, _ = path.removeprefix("src/").partition("/")
        if is_folder or name.endswith(".py"):
            yield name.removesuffix(".py")


def _imports(tree: ast.Module) -> Iterator[tuple[str, int]]:
    """Yields the top-level package and the line of each absolute import, at any depth."""
    statements: list[ast.AST] = [tree]
    for statement in statements:
        if isinstance(statement, ast.Import):
            yield from ((alias.name.partition(".")[0], alias.lineno) for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            if statement.module and not statement.level:
                yield statement.module.partition(".")[0], statement.lineno
        else:
            for block in _BLOCKS:
                statements += getattr(statement, block, ())


def _unavailable(module: str, is_locked: bool) -> tuple[str, str]:
    if is_locked:
        return "W042", (
            f"{module} is only in {_LOCK_FILE}, and a run installs nothing. Make sure that the "
            "runner has it, or do without it."
        )
    return "E040", (
        f"{module} cannot be imported in the sandbox. Use the standard library, the workflow's "
        f"own modules, or {', '.join(sorted(ALLOWED_MODULES))}."
    )


def _check_calls(tree: ast.Module, path: str) -> Iterator[Finding]:
    for node in ast.walk(tree):
        if not isinstance(node, ast.Call):
            continue
        if isinstance(node.func, ast.Name) and node.func.id in RISKY_CALLS:
            message = f"{node.func.id}() is a risky call: lint cannot see the code that it loads."
            yield finding("W041", f"{message} Write that code out.", path, node.lineno)
        elif isinstance(node.func, ast.Attribute) and node.func.attr in _IMPORTING_CALLS:
            message = f"{node.func.attr}() hides an import from lint. Use an import statement."
            yield finding("W043", message, path, node.lineno)
