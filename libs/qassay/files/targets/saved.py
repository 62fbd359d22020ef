"""Tells what a file or a Python value holds, and reads it as an array or a Hamiltonian."""

import ast
import json
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Mapping, Sized
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from qassay.files.tables import read_text
from qassay.files.targets import arrays, hamiltonians
from qassay.files.targets.cells import Grid, read_grid, required_number, split_titles
from qassay.files.targets.formulas import read_formula
from qassay.files.targets.hamiltonians import Hamiltonian
from qassay.files.targets.notation import plain_notation
from qassay_engine.arrays import Complexes

MAX_TARGET_BYTES = 4 << 20

_CONTENT_KEYS = r"(?i)target|amplitudes|state(_?vector)?|psi|matrix|unitary|hamiltonian|terms|data"
_LABEL_KEYS = r"(?i)labels?|paulis?(_\w+)?|terms?|strings?|op\w*|bit\w*|basis|state"
_NUMBER_KEYS = r"(?i)coef\w*|weights?|values?|amp\w*"


class TargetReader(NamedTuple):
    """Reads with what the caller has said of a target.

    Attributes:
        dimensions: 1 if a state is wanted, 2 if a matrix is, and None if nothing was said.
        big_endian: Whether a Pauli word's first letter is on qubit 0.
    """

    dimensions: int | None = None
    big_endian: bool = False

    def from_file(self, path: Path, key: str = "") -> Complexes | Hamiltonian:
        """Reads a file, or the array or member named `key` in it. Nothing is unpickled or run."""
        if path.stat().st_size > MAX_TARGET_BYTES:
            raise ValueError(
                f"it is too wide, at over {MAX_TARGET_BYTES >> 20} MiB. Use fewer qubits"
            )
        if not path.stat().st_size:
            raise ValueError("it is empty")
        if path.suffix.lower() in (".npy", ".npz", ".mat"):
            return self.from_value(_member(_load_binary(path), key))
        return self.from_text(read_text(path), key)

    def from_text(self, text: str, key: str = "") -> Complexes | Hamiltonian:
        text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-").lstrip("\ufeff")
        text = re.sub(r"(?m)^```.*", "", text)
        if (value := _literal(text)) is not None or key:
            return self.from_value(_member(value, key))
        titles, lines = split_titles(plain_notation(text))
        if (value := _literal("\n".join(lines))) is not None:
            return self.from_value(value)
        if re.search(r"\[\d+\^", "".join(lines)):
            raise ValueError("it is a fermionic operator. Map it to qubits, as with Jordan-Wigner")
        if hamiltonians.has_pauli_strings(lines):
            return hamiltonians.hamiltonian_from_text(titles, lines, self.big_endian)
        try:
            return arrays.read_array(read_grid(titles, lines), self.dimensions)
        except ValueError:
            if (array := read_formula(lines, self.dimensions)) is None:
                raise
            return array

    def from_value(self, value: Any) -> Complexes | Hamiltonian:
        """Reads an array, or lists and dicts such as JSON has."""
        while isinstance(value, Mapping) and (inner := _content(value)) is not None:
            value = inner
        if isinstance(value, str):
            return self.from_text(value)
        grid = _grid(value)
        if hamiltonians.has_pauli_strings(cell for row in grid.rows for cell in row):
            return hamiltonians.hamiltonian_from_grid(grid, self.big_endian)
        return arrays.read_array(grid, self.dimensions)


def _load_binary(path: Path) -> Any:
    """Returns an array, or several by name."""
    from scipy.io import loadmat

    try:
        if path.suffix.lower() == ".mat":
            return {k: array for k, array in loadmat(path).items() if not k.startswith("__")}
        if not zipfile.is_zipfile(path):
            return np.load(path, mmap_mode="r", allow_pickle=False)
        with np.load(path, allow_pickle=False) as archive:
            arrays.check_size(sum(info.file_size for info in archive.zip.infolist()) // 64)
            return dict(archive)
    except Exception as error:  # Each library has errors of its own for a damaged file.
        raise ValueError(
            f"it does not hold plain arrays ({str(error).partition('. ')[0]:.120}). Save an array "
            "of numbers, as with numpy.save(file, numpy.asarray(target, complex))"
        ) from None


def _literal(text: str) -> Any:
    """Returns the value of JSON, or of a list or dict as Python prints it, or else None."""
    text = text.strip()
    if not text.startswith(("[", "{", "SparsePauliOp(")) or not re.search(r"[,:]", text):
        return None
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        fault = error
    text = re.sub(r"\bnp\.(?:str_|float\d+|complex\d+)\(", "(", text)
    if printed := re.fullmatch(r"SparsePauliOp\((\[.*\]),\s*coeffs=(\[.*\])\)", text, re.DOTALL):
        text = f"{{'labels': {printed[1]}, 'coeffs': {printed[2]}}}"
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        if text.startswith("{"):
            raise ValueError(f"it is not JSON. {fault}") from None
    return None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("one of its objects has a key twice. Keep one")
    return members


def _member(value: Any, key: str) -> Any:
    if key and not (isinstance(value, Mapping) and key in value):
        raise ValueError(f"nothing in it is named {key!r:.60}")
    return value[key] if key else value


def _keys(value: Mapping[Any, Any], pattern: str) -> list[Any]:
    return [key for key in value if re.fullmatch(pattern, str(key))]


def _content(value: Mapping[Any, Any]) -> Any:
    """Returns the member that holds the target, if a dict only wraps it."""
    is_table = _keys(value, r"(?i)re|real") or (
        _keys(value, _LABEL_KEYS) and _keys(value, _NUMBER_KEYS)
    )
    if is_table or all(map(_is_label, value)):
        return None
    keys = _keys(value, f"{_CONTENT_KEYS}|pauli") or [
        key for key, inner in value.items() if not np.isscalar(inner)
    ]
    if len(keys) != 1:
        names = ", ".join(f"{key!s:.40}" for key in (keys or list(value))[:8])
        raise ValueError(f"it is not clear which of {names} is the target. Name one, as FILE:NAME")
    return value[keys[0]]


def _is_label(key: Any) -> bool:
    return isinstance(key, tuple) or bool(re.fullmatch(r"[IXYZ\d *]*|\|[01]+[>⟩]", str(key)))


def _grid(value: Any) -> Grid:
    """Returns an array, a list or a dict as rows of single cells."""
    if hasattr(value, "columns") and hasattr(value, "to_csv"):
        return read_grid(*split_titles(value.to_csv(index=False)))
    if hasattr(value, "toarray"):
        arrays.check_size(value.shape[0] * value.shape[1])
        value = value.toarray()
    if hasattr(value, "__array__"):
        arrays.check_size((array := np.asarray(value)).size)
        if array.ndim > 3:
            raise ValueError(f"it has {array.ndim} axes. Reshape it to a vector or a matrix")
        value = array.tolist()
    if isinstance(value, Mapping) and all(map(_is_label, value)):
        return Grid(
            [[_cell(key), _cell(inner)] for key, inner in value.items()], ["label", "value"]
        )
    if isinstance(value, Mapping) and (parts := _parts(value)):
        real, imaginary = (np.array(_grid(part).rows, complex) for part in parts)
        if real.shape != imaginary.shape:
            raise ValueError("its real and imaginary parts differ in shape")
        return Grid((real + 1j * imaginary).tolist())
    if isinstance(value, Mapping):
        columns = [value[key] for key in _keys(value, _LABEL_KEYS)[:1] + _keys(value, _NUMBER_KEYS)]
        if (
            not all(isinstance(c, Sized) for c in columns)
            or len({len(column) for column in columns}) > 1
        ):
            raise ValueError("it has not as many labels as numbers")
        value = list(zip(*columns, strict=True))
    if not isinstance(value, list | tuple):
        raise ValueError(
            f"it is of type {type(value).__name__}. Give amplitudes, a matrix, a circuit, a Pauli "
            "operator, a gate's name or a file's path"
        )
    return Grid([_row(item) for item in value])


def _row(item: Any) -> list[Any]:
    match item.tolist() if hasattr(item, "tolist") else item:
        case [str(letters), [*qubits], coefficient] if len(letters) == len(qubits):
            return [_cell(tuple(zip(qubits, letters, strict=True))), coefficient]
        case [*cells]:
            return [_cell(cell) for cell in cells]
        case {**members} if labels := _keys(members, _LABEL_KEYS):
            numbers = [members[key] for key in _keys(members, _NUMBER_KEYS)] or [members]
            return [_cell(cell) for cell in (members[labels[0]], *numbers)]
        case cell:
            return [_cell(cell)]


def _cell(value: Any) -> Any:
    """Returns a label as text, and a number whose two parts are apart as one."""
    match _parts(value) if isinstance(value, Mapping) else value:
        case [*factors] if all(isinstance(f, list | tuple) and len(f) == 2 for f in factors):
            return " ".join(f"{letter}{qubit}" for qubit, letter in factors)  # As in OpenFermion.
        case [real, imaginary]:
            return required_number(real) + 1j * required_number(imaginary)
    return value


def _parts(value: Mapping[Any, Any]) -> list[Any] | None:
    keys = [
        *_keys(value, f"(?i){arrays.REAL_NAMES}"),
        *_keys(value, f"(?i){arrays.IMAGINARY_NAMES}"),
    ]
    return [value[key] for key in keys] if len(keys) == 2 else None
