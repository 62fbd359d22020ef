"""Finds the conditions and loops that would hide a training if an earlier one is cut short."""

import ast
import functools
from collections.abc import Iterable, Iterator, Sequence
from types import FrameType

from qassay_frontends.syntax_trees import variables_in
from qassay_runner.scripts.data_flow import DataFlow, downstream, flows_in, name_of, names_in
from qassay_runner.scripts.lookahead import Lookahead

_EXITS = frozenset({"exit", ".exit", "quit"})

_Loop = ast.For | ast.While
_Test = ast.If | ast.Assert


class ControlFlow:
    """The conditions, loops and functions of the user's files, each analysed when it runs."""

    def __init__(self, lookahead: Lookahead) -> None:
        self._lookahead = lookahead
        self._tests: dict[tuple[str, int], tuple[_Test, Sequence[ast.stmt]]] = {}
        self._loops: dict[tuple[str, int], _Loop] = {}
        self._functions: dict[str, ast.FunctionDef | ast.Lambda] = {}
        self._follows_a_training = functools.cache(self._find_if_following)
        self._changing_line = functools.cache(self._find_changing_line)

    def add(self, filename: str, scope: str, node: ast.AST) -> None:
        """Records one node of a file, here and in the lookahead."""
        self._lookahead.add(filename, scope, node)
        match node:
            case ast.For() | ast.While():
                self._loops[filename, node.lineno] = node
            case ast.FunctionDef(name):
                self._functions[name] = self._functions[f".{name}"] = node
            case ast.Assign([target], ast.Lambda() as function):
                self._functions[name_of(target)] = function

    def add_tests(self, filename: str, scope: Sequence[ast.stmt]) -> list[_Test]:
        """Records and returns the `if`s and `assert`s of a function or a file."""
        tests = list(_tests_in(scope))
        for test in tests:
            self._tests[filename, test.test.lineno] = test, scope
        return tests

    def outcome_that_trains(self, frames: Sequence[FrameType]) -> bool | None:
        """Returns how the running test must turn out for a training to follow.

        It is None unless the test is of an earlier training's result, and its outcome matters.
        """
        code = frames[0].f_code
        place = code.co_filename, frames[0].f_lineno
        if place not in self._tests or not self._follows_a_training(*place):
            return None
        test = self._tests[place][0]
        if isinstance(test, ast.Assert):
            return self._lookahead.may_train(frames) or None
        lines = self._lookahead.lines(code.co_filename, code.co_name)

        def trains(block: list[ast.stmt]) -> bool:
            last = block[-1].end_lineno or 0 if block else 0
            if block and any(block[0].lineno <= line <= last for line in lines):
                return True
            match block[-1:]:
                case [ast.Raise()]:
                    return False
                case [ast.Expr(ast.Call(function))] if name_of(function) in _EXITS:
                    return False
                case [ast.Return()]:
                    return self._lookahead.may_train(frames[1:])
            return self._lookahead.may_train(frames, test.end_lineno or 0)

        return None if trains(test.body) == trains(test.orelse) else trains(test.body)

    def changing_line(self, frame: FrameType) -> int | None:
        """Returns a line on which a later iteration of this loop may change what it trains."""
        return self._changing_line(frame.f_code.co_filename, frame.f_lineno)

    def _find_if_following(self, filename: str, line: int) -> bool:
        test, scope = self._tests[filename, line]
        flows = list(flows_in(scope))
        results = (n for flow in flows if any(self._trainings(flow.value)) for n in flow.targets)
        # An optimizer that is cut short reports success, as a real one mostly does.
        nodes = list(ast.walk(test.test))
        passed = [n.value for n in nodes if isinstance(n, ast.Attribute) and n.attr == "success"]
        tested = {name_of(node) for node in nodes if node not in passed}
        return any(self._trainings(test.test)) or bool(tested & downstream(results, flows))

    def _find_changing_line(self, filename: str, line: int) -> int | None:
        if not (loop := self._loops.get((filename, line))):
            return None
        flows = list(flows_in(loop.body))
        # A loop around another one repeats a whole training, which the watcher sees for itself.
        is_outer = any(isinstance(n, _Loop) and any(self._trainings(n)) for n in loop.body)
        counters = names_in(loop.target) if isinstance(loop, ast.For) else frozenset()
        varying = counters.union(*(flow.targets for flow in flows))
        # A condition around the training itself decides only whether to step.
        varying = varying.difference(*(f.deciders for f in flows if any(self._trainings(f.value))))
        changed = {} if is_outer else dict.fromkeys(counters, line)
        for flow in [*flows, *flows]:
            if since := self._change_in(flow, varying, changed):
                changed = dict.fromkeys(flow.targets, since) | changed
        for call in self._trainings(*loop.body):
            # An optimizer is often told the number of the step, by position.
            given = [a for a in call.args if name_of(a) not in counters]
            # The owner of any other method is an optimizer, and not a cost.
            if name_of(call.func) == ".backward" or not isinstance(call.func, ast.Attribute):
                given.append(call.func)
            if found := self._inputs(*given, *call.keywords) & changed.keys():
                return max(changed[name] for name in found)
        return None

    def _change_in(
        self, flow: DataFlow, varying: frozenset[str], changed: dict[str, int]
    ) -> int | None:
        """Returns an assignment's line if its value varies other than by a training step."""
        if any(self._trainings(flow.value)):
            return None
        inputs = self._inputs(flow.value)
        if flow.deciders & varying or (inputs & changed.keys() and not inputs & flow.targets):
            return flow.value.lineno
        return None

    def _trainings(self, *nodes: ast.AST) -> Iterator[ast.Call]:
        inner = (inner for node in nodes for inner in ast.walk(node))
        return (n for n in inner if isinstance(n, ast.Call) and self._lookahead.trains(n))

    def _inputs(self, *nodes: ast.AST) -> set[str]:
        """Returns the names that some code reads, through the functions that it names too."""
        found: set[str] = set()
        pending = list(_free_names(nodes))
        while pending:
            if (name := pending.pop()) not in found:
                found.add(name)
                pending += _free_names([self._functions[name]] if name in self._functions else [])
        return found


def _tests_in(block: Iterable[ast.AST]) -> Iterator[_Test]:
    """Yields the tests of one function's statements, but not those in its loops."""
    for node in block:
        if isinstance(node, _Test):
            yield node
        if isinstance(node, ast.If | ast.With | ast.Try):
            yield from _tests_in(ast.iter_child_nodes(node))


def _free_names(nodes: Sequence[ast.AST]) -> frozenset[str]:
    own = {inner.arg for node in nodes for inner in ast.walk(node) if isinstance(inner, ast.arg)}
    own.update(*(variables_in(node, ast.Store) for node in nodes))
    # The weights of `lambda w: cost(w), w` are free, though the lambda has its own.
    return names_in(*nodes) - own | {name_of(node) for node in nodes} - {""}
