"""What a front end provides: a record, `FRONT_END`, and a module, `reader`."""

import importlib
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from qassay_frontends.readings import CircuitReading, Outline

if TYPE_CHECKING:
    from qassay_frontends.watching import Watcher


class FrameworkReader(Protocol):
    """The functions of a front end's module `reader`, which imports the framework."""

    def track_script(self, path: str) -> None:
        """Records which lines of this file add gates. It is called within a hook scope."""

    def watch(self, watcher: "Watcher") -> None:
        """Hooks the framework's simulators and optimizers, to report to the watcher."""

    def outline(self, circuit: Any, namespace: Mapping[str, Any]) -> Outline: ...

    def read(self, circuit: Any, namespace: Mapping[str, Any] | None = None) -> CircuitReading:
        """Reads a script's circuit or, with no namespace, one that the client was given."""

    def holds_noise(self, value: Any) -> bool:
        """Returns whether an object of one of the front end's `noise_classes` has any noise."""

    def observable_to_text(self, operator: Any, qubits: Sequence[object]) -> str: ...


class FrontEnd(NamedTuple):
    """Describes one framework without importing it.

    Attributes:
        name: Its import package, and the front end's own package here.
        distribution: What installs it.
        accepted: Its circuits, as an error message lists them.
        circuit_classes: The dotted names of the classes that are its circuits.
        operator_classes: Those of the operators that may be a script's cost.
        noise_classes: Those of the simulators, devices and models that may hold noise.
        unneeded_imports: Packages to hide as a zygote loads it, unless the one that each maps to
            is installed.
        import_advice: What to tell a script that imports a name which it no longer has.
    """

    name: str
    distribution: str
    accepted: str
    circuit_classes: Sequence[str]
    operator_classes: Sequence[str]
    noise_classes: Sequence[str] = ()
    unneeded_imports: Mapping[str, str] = {}
    import_advice: str = ""

    @property
    def reader(self) -> FrameworkReader:
        return importlib.import_module(f"qassay_frontends.{self.name}.reader")

    def is_circuit(self, value: object) -> bool:
        return is_instance(value, self.circuit_classes)

    def is_operator(self, value: object) -> bool:
        return is_instance(value, self.operator_classes)

    def holds_noise(self, value: object) -> bool:
        return is_instance(value, self.noise_classes) and self.reader.holds_noise(value)


def is_instance(value: object, classes: Sequence[str]) -> bool:
    """Returns whether a value is of a class with one of these dotted names, importing nothing."""
    places = (name.rpartition(".") for name in classes)
    return any(
        issubclass(type(value), getattr(sys.modules.get(module), name, ()))
        for module, _, name in places
    )
