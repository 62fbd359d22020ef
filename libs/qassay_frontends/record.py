"""What a front end gives: one record, and one module that reads its framework's objects."""

import importlib
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, cast

from qassay_frontends.readings import Outline, Reading

if TYPE_CHECKING:
    from qassay_frontends.watching import Watcher


class Reader(Protocol):
    """The module `reader` of a front end. Importing it imports the framework."""

    def track_script(self, path: str) -> None:
        """Notes how the code compiled under this file name builds circuits, within a hook scope."""

    def watch(self, watcher: "Watcher") -> None:
        """Reports the framework's simulations and trainings, within a hook scope."""

    def outline(self, circuit: Any, namespace: Mapping[str, Any]) -> Outline: ...

    def read(self, circuit: Any, namespace: Mapping[str, Any] | None = None) -> Reading:
        """Reads a script's circuit or, with no namespace, one that the client was given."""

    def observable_to_text(self, operator: Any, qubits: Sequence[object]) -> str: ...


class FrontEnd(NamedTuple):
    """One framework. Nothing here imports it: its objects exist only once a script has.

    Attributes:
        name: Its import package, and the front end's own package here.
        distribution: What installs it.
        accepted: Its circuits, as an error message lists them.
        circuit_classes: The dotted names of the classes that are its circuits.
        operator_classes: Likewise for the operators that may be a script's cost.
        unneeded_imports: Packages that it loads in vain, each with the package that would need it.
        import_advice: What to tell a script that imports a name which it no longer has.
    """

    name: str
    distribution: str
    accepted: str
    circuit_classes: Sequence[str]
    operator_classes: Sequence[str]
    unneeded_imports: Mapping[str, str] = {}
    import_advice: str = ""

    @property
    def reader(self) -> Reader:
        return cast(Reader, importlib.import_module(f"qassay_frontends.{self.name}.reader"))

    def is_circuit(self, value: object) -> bool:
        return is_instance(value, self.circuit_classes)

    def is_operator(self, value: object) -> bool:
        return is_instance(value, self.operator_classes)


def is_instance(value: object, classes: Sequence[str]) -> bool:
    """Returns whether a value is of a class with one of these dotted names, importing nothing."""
    places = (name.rpartition(".") for name in classes)
    return any(
        issubclass(type(value), getattr(sys.modules.get(module), name, ()))
        for module, _, name in places
    )
