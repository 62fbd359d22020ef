"""The WebSocket protocol's message types. No one table has them, so the source is read too."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

import qassay_gateway
import qassay_wire
from qassay_gateway.editor.replies import TYPES

_TYPE = re.compile(r"(trainability|discovery)_[a-z_]+|output|stderr")
# Error codes, settings and pools begin in the same way.
_OTHER_ENDINGS = ("_busy", "_internal", "_limit", "_address", "_gpu")


def surface() -> Iterator[str]:
    types = set(TYPES)
    for package in (qassay_gateway, qassay_wire):
        for path in Path(package.__path__[0]).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_bytes())):
                types.update(_types_in(node))
    return (f"websocket {name}" for name in types)


def _types_in(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Constant(str(text)) if _TYPE.fullmatch(text) and not text.endswith(_OTHER_ENDINGS):
            yield text
        case ast.Dict([ast.Constant("type"), *_], [ast.Constant(str(text)), *_]):
            yield text
        case ast.MatchMapping(
            [ast.Constant("type"), *_], [ast.MatchValue(ast.Constant(str(text))), *_]
        ):
            yield text
