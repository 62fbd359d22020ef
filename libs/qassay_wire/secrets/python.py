"""Finds secrets in Python code, where only a string or a comment can hold one.

Quantum scripts call their data `secret`, `key` or `password` too. So a string that the script
computes with is left alone, unless it can only be a token.
"""

import ast
import builtins
import re
from collections import defaultdict
from collections.abc import Iterator

from qassay_wire.secrets.text import random_words, secrets_by_context, secrets_by_form
from qassay_wire.secrets.values import HINT_WORDS, TOKEN_NAME, could_be_credential, is_secret_name

_COMMENT = re.compile(rb"(?m)(?:^|[ \t])#.*")
_QUOTED_PIECE = re.compile(rb"""["']\s*([^\s"'\\]{4,})\s*(?=["'])""")
_HINT = re.compile(HINT_WORDS, re.IGNORECASE)
# These take a variable's name and then its value.
_SETTERS = {"get", "getenv", "putenv", "setdefault"}
_PASSES_ON = (ast.keyword, ast.Assign, ast.Return, ast.Dict, ast.FormattedValue, ast.Tuple)
_INSPECTIONS = (ast.Subscript, ast.Compare, ast.List, ast.JoinedStr)
_TESTS = (ast.If, ast.IfExp, ast.BoolOp, ast.UnaryOp, ast.Assert)


def secrets_in_python(code: bytes, tree: ast.Module) -> Iterator[bytes]:
    """Yields the secrets of a module, each as it is written there, perhaps with repeats."""
    for comment in _COMMENT.findall(code):
        yield from secrets_by_context(comment)
    uses, lines = _Uses(tree), code.splitlines()
    for node in uses.strings:
        value = str(node.value).encode(errors="replace")
        for secret in _secrets_in_string(node, value, uses):
            if secret in code:
                yield secret
            else:  # It is written as several strings, one after the other.
                written = b"\n".join(lines[node.lineno - 1 : node.end_lineno])
                yield from (piece for piece in _QUOTED_PIECE.findall(written) if piece in secret)


def _secrets_in_string(node: ast.Constant, value: bytes, uses: "_Uses") -> Iterator[bytes]:
    if node.end_lineno != node.lineno:
        yield from secrets_by_form(value)
    if len(value) >= 12 and re.search(rb"[=:\s]", value.strip()):
        yield from secrets_by_context(value)
    name, holder, context = uses.naming(node)
    value = value.strip()
    if is_secret_name(name) and could_be_credential(name, value):
        found = [value]
    else:
        found = list(random_words(value)) if _HINT.search(context) else []
    is_token = re.search(TOKEN_NAME, name.lower()) and len(value) >= 16
    if found and (is_token or not uses.is_computed_with(holder)):
        yield from found


class _Uses:
    """What a module does with its strings.

    Attributes:
        strings: Those that are long enough to be a secret.
    """

    def __init__(self, tree: ast.Module) -> None:
        self.strings: list[ast.Constant] = []
        self._parents: dict[ast.AST, ast.AST] = {}
        self._reads: dict[str, list[ast.AST]] = defaultdict(list)
        self._own_functions = set(vars(builtins)) - {"print", "dict"}
        for parent in ast.walk(tree):
            self._parents |= dict.fromkeys(ast.iter_child_nodes(parent), parent)
            match parent:
                case ast.Constant(str(text)) if len(text) >= 4:
                    self.strings.append(parent)
                case ast.Name(name, ast.Load()) | ast.Attribute(_, name, ast.Load()):
                    self._reads[name].append(parent)
                case ast.FunctionDef(name) | ast.ClassDef(name):
                    self._own_functions.add(name)

    def naming(self, string: ast.Constant) -> tuple[str, ast.AST, str]:
        """Returns the name that a string is given, the node that gives it, and the names near."""
        name, holder = "", self._parents[string]
        context: list[str] = []
        node: ast.AST = string
        while not isinstance(node, ast.stmt):
            parent = self._parents[node]
            if given := _name_given_by(parent, node):
                is_own = not context and not isinstance(self._parents[string], _INSPECTIONS)
                name, holder = (given, parent) if is_own else (name, holder)
                context.append(given)
            elif isinstance(parent, ast.Call) and node is not parent.func:
                context.append(_last_name(parent.func))
            elif isinstance(parent, ast.Dict):  # The string is a key.
                break
            node = parent
        return name, holder, " ".join(context)

    def is_computed_with(self, holder: ast.AST) -> bool:
        """Returns whether the value that a node names is used other than by handing it on."""
        match holder:
            case ast.Assign([target, *_]) | ast.AnnAssign(target):
                return not all(map(self._is_handed_on, self._reads[_last_name(target)]))
            case ast.keyword():
                return not self._is_handed_on(holder)
        return False

    def _is_handed_on(self, node: ast.AST) -> bool:
        match parent := self._parents[node]:
            case ast.keyword() | ast.Attribute(_, "strip"):
                return self._is_handed_on(parent)
            case ast.Call(function) if node is function:
                return self._is_handed_on(parent)
            case ast.Call(function):
                return _last_name(function) not in self._own_functions
            case ast.Compare(_, [ast.Eq() | ast.NotEq() | ast.Is() | ast.IsNot()]):
                return True
        return isinstance(parent, _PASSES_ON + _TESTS)


def _name_given_by(parent: ast.AST, value: ast.AST) -> str:
    """Returns the name under which a node stores or passes one of its children, if it does."""
    match parent:
        case ast.Assign([target, *_], given) | ast.AnnAssign(target, _, given) if given is value:
            return _last_name(target)
        case ast.keyword("auth"):  # It takes a user and a password.
            return "password"
        case ast.keyword(str(name)):
            return name
        case ast.Dict(keys, values) if len(keys) < 1000 and value in values:
            return _last_name(keys[values.index(value)])
        case ast.Call(function, [key, given]) if given is value:
            return _last_name(key) if _last_name(function) in _SETTERS else ""
        case ast.arguments(args=arguments, defaults=defaults) if value in defaults:
            pairs = zip(arguments[::-1], defaults[::-1], strict=False)
            return next((argument.arg for argument, default in pairs if default is value), "")
    return ""


def _last_name(node: ast.AST | None) -> str:
    """Returns `c` for `c`, `a.c`, `a["c"]` or `"c"`."""
    match node:
        case ast.Name(name) | ast.Attribute(_, name) | ast.Constant(str(name)):
            return name
        case ast.Subscript(_, key):
            return _last_name(key)
    return ""
