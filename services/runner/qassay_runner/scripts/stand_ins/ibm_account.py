"""Gives a script that asks for an IBM account the runtime's fake devices instead."""

import importlib
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from qassay_frontends.hooks import Function, after_import, intercept, replace, substitute

ASKS_FOR_DEVICE = "The script asks an IBM account for"
"""How the note starts that says which device stood in."""

# The account's devices, unless the script names another or none of these fits.
_USUAL_DEVICES = ("fez", "torino", "brisbane")


def stand_in(note: Callable[[str], None]) -> None:
    """Replaces the account as soon as the script imports `qiskit_ibm_runtime`."""
    after_import("qiskit_ibm_runtime", _Account(note).install)


class _Account:
    """Answers for `QiskitRuntimeService`. It keeps no token, and opens no connection."""

    def __init__(self, note: Callable[[str], None]) -> None:
        self._note = note
        self._devices: dict[str, Any] = {}

    def install(self, runtime: Any) -> None:
        def open_account(service: Any, *args: Any, **kwargs: Any) -> None:
            service.get_backend = service.backend  # Older scripts use this name.

        methods: dict[str, Function] = {
            "backend": self._backend,
            "backends": self._backends,
            "least_busy": self._least_busy,
            "job": _no_job,
            "save_account": lambda *args, **kwargs: None,
            "delete_account": lambda *args, **kwargs: False,
            "saved_accounts": lambda *args, **kwargs: {},
            "active_account": lambda: {},
            "active_instance": lambda: "",
            "instances": lambda: [],
            "jobs": lambda *args, **kwargs: [],
            "usage": lambda: {},
        }
        replace(runtime.QiskitRuntimeService, "__init__", lambda original: open_account)
        substitute(runtime.QiskitRuntimeService, "channel", "ibm_quantum_platform")
        for name, method in methods.items():
            intercept(runtime.QiskitRuntimeService, name, _answer, method)
        for mode in (runtime.Session, runtime.Batch):
            intercept(mode, "__init__", self._start_session)

    def _backend(self, name: str | None = None, *args: Any, **kwargs: Any) -> Any:
        if not name:
            return self._least_busy()
        key = "simulator" if "simulator" in name else name.lower().partition("_")[2]
        device = self._device(key if key in (*_fake_classes(), "simulator") else _USUAL_DEVICES[0])
        return device if device.name == name else self._given(device, f"{name:.60}")

    def _backends(self, name: str | None = None, *args: Any, **criteria: Any) -> list[Any]:
        if name:
            return [self._backend(name)]
        fitting = self._fitting(*args, **criteria)
        devices = list(itertools.islice(fitting, len(_USUAL_DEVICES)))
        names = ", ".join(device.name for device in devices) or "none"
        self._note(f"The script lists an IBM account's devices, and was given fake ones: {names}.")
        return devices

    def _least_busy(self, *args: Any, **criteria: Any) -> Any:
        for device in self._fitting(*args, **criteria):
            return self._given(device, "its least busy device")
        raise LookupError(
            "Scripts get no IBM account, and no fake device fits what this one asks for. "
            "Ask for less, or name a device."
        )

    def _fitting(
        self,
        min_num_qubits: int | None = None,
        *args: Any,
        filters: Callable[[Any], bool] | None = None,
        simulator: bool = False,
        n_qubits: int | None = None,
        **others: Any,
    ) -> Iterator[Any]:
        """Loads devices one at a time, since each takes some milliseconds."""
        keys = ["simulator"] if simulator else dict.fromkeys([*_USUAL_DEVICES, *_fake_classes()])
        for device in map(self._device, keys):
            if (
                device.num_qubits >= (min_num_qubits or 0)
                and n_qubits in (None, device.num_qubits)
                and (not filters or filters(device))
            ):
                yield device

    def _device(self, key: str) -> Any:
        if key not in self._devices:
            if key == "simulator":
                self._devices[key] = importlib.import_module("qiskit_aer").AerSimulator()
            else:
                self._devices[key] = _fake_classes()[key]()
            self._devices[key]._qassay_stand_in = True
        return self._devices[key]

    def _given(self, device: Any, request: str) -> Any:
        self._note(f"{ASKS_FOR_DEVICE} {request}, and was given {device.name}.")
        return device

    def _start_session(self, original: Function, session: Any, *args: Any, **kwargs: Any) -> None:
        """Accepts the account and the device's name that older scripts give a session."""
        kwargs.pop("service", None)
        if args and type(args[0]).__name__ == "QiskitRuntimeService":
            args = args[1:]
        backend = args[0] if args else kwargs.pop("backend", None)
        if backend is None or isinstance(backend, str):
            backend = self._backend(backend)
        original(session, backend, *args[1:], **kwargs)


def _fake_classes() -> dict[str, Any]:
    """Returns the class of each fake device by its city, such as `fez`."""
    provider = importlib.import_module("qiskit_ibm_runtime.fake_provider")
    return {
        name.removeprefix("fake_"): kind
        for kind in vars(provider).values()
        if isinstance(kind, type) and isinstance(name := getattr(kind, "backend_name", None), str)
    }


def _answer(answer: Function, _: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Calls an answer without the first argument, which is the account or is not needed."""
    return answer(*args[1:], **kwargs)


def _no_job(*args: Any, **kwargs: Any) -> NoReturn:
    raise LookupError("Scripts get no IBM account, so an earlier job cannot be fetched.")
