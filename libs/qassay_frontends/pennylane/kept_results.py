"""Finds which of a step's results a script keeps.

PennyLane's arrays are trainable unless they say otherwise, so its optimizers also move the data
and the labels. Scripts throw those results away, as `w, b, _, _ = opt.step(cost, w, b, X, y)` does.
"""

import ast
import contextlib
import linecache
from types import FrameType

from qassay_frontends.syntax_trees import parsed_source, spans


def kept_results(frame: FrameType, method: str, count: int) -> set[int]:
    """Returns the places of the arguments whose new values a running call may keep."""
    places = list(range(count))
    with contextlib.suppress(SyntaxError, ValueError):
        tree = parsed_source("".join(linecache.getlines(frame.f_code.co_filename)))
        for node in ast.walk(tree):
            if isinstance(node, ast.Assign) and spans(node, frame.f_lineno) and count > 1:
                return set(_kept(node, method, places))
    return set(places)


def _kept(statement: ast.Assign, method: str, places: list[int]) -> list[int]:
    match statement.targets, statement.value:
        case [ast.Tuple([ast.Tuple(targets), _])], ast.Call(ast.Attribute(_, "step_and_cost")):
            pass
        case [ast.Tuple(targets)], ast.Call(ast.Attribute(_, "step")) if method == "step":
            pass
        case _, ast.Subscript(ast.Call(ast.Attribute(_, "step")), index) if method == "step":
            match index:
                case ast.Constant(int(place)):
                    return places[place : place + 1]
                case ast.Slice(None, ast.Constant(int(end)), None):
                    return places[:end]
            return places
        case _:
            return places
    if isinstance(targets[-1], ast.Starred):
        targets = [*targets[:-1], *[targets[-1].value] * (len(places) - len(targets) + 1)]
    names = (getattr(target, "id", "kept") for target in targets)
    kept = [place for place, name in zip(places, names, strict=False) if name.strip("_")]
    return kept if len(targets) == len(places) else places
