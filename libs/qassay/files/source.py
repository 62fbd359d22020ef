"""Reads a script from disk, together with the modules and the files that it names."""

import ast
import contextlib
import fnmatch
import itertools
import os
import re
import tokenize
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from qassay.files.attachments import withhold_from_source
from qassay.files.project import added_folders, is_installed, is_sendable, project_root
from qassay.v1.runner_pb2 import File, Source
from qassay_engine.errors import QassayError
from qassay_frontends.notebook_cells import run_arguments
from qassay_frontends.notebooks import notebook_to_script
from qassay_frontends.qasm.text import (
    MAX_QASM_BYTES,
    QASM_SUFFIXES,
    check_qasm_size,
    include_paths,
    included_names,
    is_qasm,
    starts_as_qasm,
)
from qassay_wire.limits import MAX_CODE_BYTES, MAX_FILES_BYTES
from qassay_wire.protocol import params_to_proto
from qassay_wire.secrets import without_secrets
from qassay_wire.values import checked_text

MAX_NOTEBOOK_BYTES = 256 << 20

_ROOT = PurePosixPath()
_LISTING_CALLS = {"iterdir", "listdir", "scandir"}
_WORD = re.compile(r"[^\W\d_]+")
_PLACEHOLDER = re.compile(r"\{[^{}]*\}|%[0-9.]*[sdif]")


def read_code(path: str | os.PathLike[str]) -> str:
    """Returns a program's text without its secrets, ready to be sent or saved."""
    return without_secrets(read_raw_code(path))


def read_raw_code(path: str | os.PathLike[str]) -> str:
    """Returns a file's text, secrets included, cut off just past the limit on its size.

    A notebook's text is the script that its code cells make.
    """
    name = os.fspath(path).lower()
    is_python = not name.endswith(QASM_SUFFIXES)
    try:
        if name.endswith(".ipynb"):
            return _read_notebook(Path(path))[: MAX_CODE_BYTES + 1]
        with tokenize.open(path) if is_python else Path(path).open(encoding="utf-8-sig") as stream:
            text = stream.read(MAX_CODE_BYTES + 1)
            if not is_python or starts_as_qasm(text):
                text += stream.read(MAX_QASM_BYTES + 1 - len(text))
            return text
    except OSError as error:
        raise _invalid(f"Cannot read {str(path):.300}: {error.strerror or error}.") from None
    except (SyntaxError, UnicodeError) as error:
        message = f"Cannot decode {path}: {error}. Save it as UTF-8."
        raise QassayError("compile_error", message) from None


def read_source(
    path: str | os.PathLike[str],
    *,
    params: Mapping[str, Any] | None = None,
    circuit_variable: str | None = None,
) -> Source:
    """Returns a script with the modules it imports and the data files it names.

    A string in `params` may name a file too. An OpenQASM file comes with those that it includes.

    Nothing is run. Data comes only from under the script's folder, and modules from no higher than
    its project's root. Hidden files are never attached, nor any through a symbolic link that leads
    outside those bounds. Every secret is replaced by a placeholder.

    Raises:
        QassayError: `invalid_request` if a file cannot be read or there is too much to send;
            `compile_error` if the script is not text in its declared encoding.
    """
    source, _ = gather_source(path, params, circuit_variable)
    withhold_from_source(source)
    return source


def gather_source(
    path: str | os.PathLike[str],
    params: Mapping[str, Any] | None,
    circuit_variable: str | None = None,
) -> tuple[Source, list[Path]]:
    """Returns what `read_source` does, with its secrets still in it, and where its files lie."""
    script = Path(os.path.realpath(path))
    code = read_raw_code(path)
    source = _bare_source(code, params, circuit_variable)
    source.filename = script.name if is_sendable(script.name) else ""
    if is_qasm(source):
        check_qasm_size(code)
        files = _FileFinder(script, script.parent, set()).collect_includes(code)
        places = [script.parent / name for name, _ in files]
    elif len(code.encode()) > MAX_CODE_BYTES:
        raise _invalid(
            f"The code in {path} is over {MAX_CODE_BYTES:,} bytes. Move data to a file beside it."
        )
    else:
        root, is_marked = project_root(script.parent)
        finder = _FileFinder(script, root, {str(value) for value in (params or {}).values()})
        files = finder.collect(code, is_marked)
        places = [root / name for name, _ in files]
        if finder.looks_upward:
            source.folder = str(finder.folder)
        else:
            files = [(name.relative_to(finder.folder), data) for name, data in files]
    source.files.extend(File(path=str(name), content=data) for name, data in files)
    return source, places


def text_source(
    code: str, *, params: Mapping[str, Any] | None, circuit_variable: str | None
) -> Source:
    """Returns a source for code that was given as text, with no files attached."""
    source = _bare_source(code, params, circuit_variable)
    withhold_from_source(source)
    return source


def _bare_source(
    code: str, params: Mapping[str, Any] | None, circuit_variable: str | None
) -> Source:
    return Source(
        code=checked_text(code, "code"),
        params=params_to_proto(params),
        circuit_variable=checked_text(circuit_variable or "", "circuit"),
    )


def _read_notebook(path: Path) -> str:
    if path.stat().st_size > MAX_NOTEBOOK_BYTES:
        raise _invalid(f"{path} is over {MAX_NOTEBOOK_BYTES >> 20} MiB. Clear its outputs.")
    return notebook_to_script(path.read_text(encoding="utf-8-sig"))


class _FileFinder:
    """Matches the names in a script, and in the modules it imports, against its project.

    Every relative path here starts at the project's root.

    Attributes:
        folder: The script's folder.
        looks_upward: Whether the script imports anything by way of a folder above its own.
    """

    def __init__(self, script: Path, root: Path, strings: set[str]) -> None:
        self._root = root
        self._script = PurePosixPath(script.relative_to(root))
        self.folder = self._script.parent
        self.looks_upward = False
        self._strings = strings
        self._modules: set[str] = set()
        self._relative_modules: set[tuple[PurePosixPath, str]] = set()
        self._calls: set[str] = set()
        # Where a name may start from: the script's folder, and every one in it that is named.
        self._folders = {self.folder}
        # Where a module's name may also start from: what the code adds to `sys.path`.
        self._search_path: set[PurePosixPath] = set()
        self._listings: dict[PurePosixPath, dict[str, bool]] = {}
        self._contents: dict[PurePosixPath, bytes] = {}
        self._size = 0

    def collect(self, code: str, is_marked: bool) -> list[tuple[PurePosixPath, bytes]]:
        """Returns the files. Only in a marked project is every folder above the script tried."""
        self._scan(code, self._script)
        known = 0
        while known < len(self._contents) + len(self._folders):
            known = len(self._contents) + len(self._folders)
            for folder in sorted(self._folders):
                for path in list(self._named_in(folder)):
                    self._add(path)
            placed = itertools.product(self._search_path, self._imported())
            for folder, module in sorted({*placed, *self._relative_modules}):
                self._add_module(folder, module)
            if known == len(self._contents) + len(self._folders):
                self._add_missing_modules(is_marked)
        return sorted(self._contents.items())

    def _imported(self) -> set[str]:
        return self._modules | (self._strings if "import_module" in self._calls else set())

    def _add_module(self, folder: PurePosixPath, module: str) -> bool:
        """Adds the files that importing a module from a folder runs, and tells if there are any."""
        paths = list(self._module_files(folder, module))
        for path in paths:
            self._add(path)
        self.looks_upward |= bool(paths) and not folder.is_relative_to(self.folder)
        return bool(paths)

    def _add_missing_modules(self, is_marked: bool) -> None:
        """Looks for what is not yet found where installing the project would have put it."""
        above = (self.folder, *self.folder.parents)
        places = [place for folder in above for place in (folder, folder / "src")]
        for module in sorted(self._imported()):
            name = module.partition(".")[0]
            for place in places:
                # Without a marker, only the packages that hold the script are surely its own.
                if (
                    name.isidentifier()
                    and (is_marked or self.folder.is_relative_to(place / name))
                    and any(os.path.lexists(self._root / place / f) for f in (name, f"{name}.py"))
                    and self._is_folder(place)
                    and not self._is_on_search_path(module)
                    and not is_installed(name, self._root / place)
                    and self._add_module(place, module)
                ):
                    break

    def _is_on_search_path(self, module: str) -> bool:
        folders = (self.folder, *self._search_path)
        return any(any(self._module_files(folder, module)) for folder in folders)

    def collect_includes(self, code: str) -> list[tuple[PurePosixPath, bytes]]:
        pending = [("", code)]
        while pending:
            includer, text = pending.pop()
            for name in included_names(text):
                path = next(
                    filter(self._is_file, map(PurePosixPath, include_paths(name, includer))), None
                )
                if path and path not in self._contents:
                    self._add(path)
                    pending.append((str(path), self._contents[path].decode(errors="replace")))
        return sorted(self._contents.items())

    def _is_folder(self, path: PurePosixPath) -> bool:
        """Returns whether a path leads to a folder that may be sent from."""
        steps = (
            step for step in (*path.parents[::-1], path) if not self.folder.is_relative_to(step)
        )
        return all(self._listing(step.parent).get(step.name) for step in steps)

    def _is_file(self, path: PurePosixPath) -> bool:
        """Returns whether a path leads, through folders that may be sent from, to a file."""
        return (
            path != self._script
            and not path.is_absolute()
            and self._is_folder(path.parent)
            and self._listing(path.parent).get(path.name) is False
        )

    def _scan(self, code: str | bytes, path: PurePosixPath) -> None:
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(code)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return  # The runner reports it, with the line.
        nodes = list(ast.walk(tree))
        for added in added_folders(nodes, self._root / path, self._root / self.folder):
            if added.is_relative_to(self._root):
                folder = PurePosixPath(added.relative_to(self._root))
                if self._is_folder(folder):
                    self._search_path.add(folder)
        for node in nodes:
            match node:
                case ast.Import(aliases):
                    self._modules.update(alias.name for alias in aliases)
                case ast.ImportFrom(module, aliases, level):
                    names = [f"{module or ''}.{alias.name}".lstrip(".") for alias in aliases]
                    if level:
                        self._note_relative_import(path, level, names)
                    else:
                        self._modules.update(names)
                case ast.Call(
                    ast.Attribute(_, "run_line_magic"),
                    [ast.Constant("run"), ast.Constant(str(line))],
                ):
                    self._strings.update(run_arguments(line)[1][:1])
                case ast.Call(ast.Name(name) | ast.Attribute(_, name)):
                    self._calls.add(name)
                case ast.Constant(str(text)):
                    self._strings.add(text)
                case ast.JoinedStr(parts):
                    self._strings.add("".join(map(_template_part, parts)))
                case ast.BinOp(ast.BinOp(first, ast.Add(), second), ast.Add(), third):
                    self._strings.add("".join(map(_template_part, (first, second, third))))
                case ast.BinOp(first, ast.Add(), second):
                    self._strings.add(_template_part(first) + _template_part(second))

    def _note_relative_import(self, importer: PurePosixPath, level: int, names: list[str]) -> None:
        if level <= len(importer.parents):
            self._relative_modules.update((importer.parents[level - 1], name) for name in names)
        if importer == self._script and self.folder != _ROOT:
            # The script is then run as part of its packages, as by `python -m`.
            self.looks_upward = True
            self._relative_modules.update((folder, "__init__") for folder in importer.parents[:-1])

    def _named_in(self, folder: PurePosixPath) -> Iterator[PurePosixPath]:
        for module in self._imported():
            yield from self._module_files(folder, module)
        for text in self._strings:
            if 0 < len(text) < 1000 and not text.startswith("/"):
                paths = [folder]
                for part in text.split("/"):
                    # A folder that is given by a variable is among those that a name starts from.
                    if part not in ("", ".") and not (part == "{}" and paths == [folder]):
                        paths = [path / name for path in paths for name in self._match(path, part)]
                yield from paths
        if folder != self.folder and self._calls & _LISTING_CALLS:
            yield from (folder / name for name in self._listing(folder))

    def _module_files(self, folder: PurePosixPath, module: str) -> Iterator[PurePosixPath]:
        for part in module.split("."):
            listing = self._listing(folder)
            if listing.get(f"{part}.py") is False:
                yield folder / f"{part}.py"
            if part == "*" and "__init__.py" in listing:  # `__all__` may name any of these.
                yield from (folder / name for name in listing if name.endswith(".py"))
            if not listing.get(part):
                return
            folder /= part
            if "__init__.py" in self._listing(folder):
                yield folder / "__init__.py"

    def _match(self, folder: PurePosixPath, part: str) -> list[str]:
        """Returns the entries that one part of a path names, as it is or as a pattern."""
        listing = self._listing(folder)
        if part in listing:
            return [part]
        if "*" in part and self._calls & {"glob", "iglob"}:
            return fnmatch.filter(listing, part)
        pieces = _PLACEHOLDER.split(part)
        if not 1 < len(pieces) <= 4 or not any(pieces):
            return []
        # A gap in `h_{n}.json` stands for numbers and for strings that the script has.
        pattern = re.compile("(.+)".join(map(re.escape, pieces)))
        return [
            name
            for name in listing
            if (found := pattern.fullmatch(name)) and all(map(self._may_fill, found.groups()))
        ]

    def _may_fill(self, gap: str) -> bool:
        """Returns whether text could be built from numbers and the script's strings."""
        if gap in self._strings:
            return True
        pieces = (text for text in self._strings if not re.search(r"[ /.]", text))
        words = {word for text in pieces for word in _WORD.findall(text)}
        # A lone letter is as likely to be part of another name.
        found = _WORD.findall(gap)
        return words.issuperset(found) and max(map(len, found), default=2) > 1

    def _listing(self, folder: PurePosixPath) -> dict[str, bool]:
        """Returns what may be sent from a folder, and whether each entry is a folder itself."""
        if folder not in self._listings:
            listing = self._listings[folder] = {}
            is_local = folder.is_relative_to(self.folder)
            root = self._root / self.folder if is_local else self._root
            try:
                here = (self._root / folder).resolve()
                for entry in here.iterdir():
                    target = Path(os.path.realpath(entry)) if entry.is_symlink() else entry
                    if (
                        target.is_relative_to(root)
                        and all(map(is_sendable, (entry.name, *target.relative_to(root).parts)))
                        and not here.is_relative_to(target)
                        and (
                            target.is_dir()
                            or (target.is_file() and (is_local or target.suffix == ".py"))
                        )
                    ):
                        listing[entry.name] = target.is_dir()
            except OSError:
                pass  # Not a folder, or a closed one. The script says so if it needs it.
        return self._listings[folder]

    def _add(self, path: PurePosixPath) -> None:
        if path in self._contents or path in (self.folder, self._script):
            return
        is_local = path.is_relative_to(self.folder)
        if self._listing(path.parent)[path.name]:
            if is_local:
                self._folders.add(path)
            return
        try:
            content = self._contents[path] = self._read(path)
        except OSError as error:
            raise _invalid(
                f"Cannot read {path}, which the script names: {error.strerror}."
            ) from None
        self._size += len(content)
        if self._size > MAX_FILES_BYTES:
            largest = max(self._contents, key=lambda name: len(self._contents[name]))
            raise _invalid(
                f"The files that the script names come to over {MAX_FILES_BYTES >> 20} MiB; the "
                f"largest is {largest}. Shrink it, or move it away if the circuit does not need it."
            )
        if path.suffix in (".py", ".ipynb"):
            if is_local:
                self._folders.add(path.parent)
            self._scan(content, path)

    def _read(self, path: PurePosixPath) -> bytes:
        if path.suffix == ".ipynb":  # Its outputs stay here, and `%run` needs only its code.
            with contextlib.suppress(QassayError, UnicodeError):
                return _read_notebook(self._root / path).encode()
            return b"raise SyntaxError('This notebook cannot be read')"
        with (self._root / path).open("rb") as stream:
            return stream.read(MAX_FILES_BYTES - self._size + 1)


def _template_part(node: ast.expr) -> str:
    """Returns a piece of a string that is built at run time, with `{}` for what is unknown."""
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else "{}"


def _invalid(message: str) -> QassayError:
    return QassayError("invalid_request", message)
