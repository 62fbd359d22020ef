"""A stand-in for a missing library, which accepts any call but refuses to be used as data."""

import types
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NoReturn, Self

Working = Mapping[str, Callable[..., Any]]


class Inert:
    """Any part of a library that is not installed, and anything that such a part returns.

    Args:
        path: How the script got it, as in `seaborn.heatmap().figure`.
        working: The functions of the library that must really work, by their last name.
    """

    # NumPy then leaves arithmetic to the methods below.
    __array_ufunc__ = None
    __all__ = ()

    def __init__(self, path: str, working: Working) -> None:
        self._path = path
        self._working = working

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") and name != "__version__":
            raise AttributeError(name)
        return Inert(f"{self._path}.{name}", self._working)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if function := self._working.get(self._path.rpartition(".")[2]):
            return function(*args, **kwargs)
        if len(args) == 1 and isinstance(args[0], types.FunctionType | type):
            return args[0]  # It is a decorator.
        return Inert(f"{self._path}()", self._working)

    def __getitem__(self, key: object) -> "Inert":
        return Inert(f"{self._path}[...]", self._working)

    def __setitem__(self, key: object, value: object) -> None:
        pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        pass

    def __mro_entries__(self, bases: object) -> tuple[type]:
        return (type("InertBase", (), {"__init__": lambda self, *args, **kwargs: None}),)

    def __instancecheck__(self, instance: object) -> bool:
        return False

    def __repr__(self) -> str:
        return f"<no {self._path}>"

    def __format__(self, spec: str) -> str:
        return repr(self)

    def __bool__(self) -> bool:
        """A module or a handle exists, as in `if writer:`. What a handle holds is unknown."""
        return not self._path.partition("()")[2] or self._refuse()

    def __eq__(self, other: object) -> bool:
        return self._refuse() if isinstance(other, str | int | float) else self is other

    def __hash__(self) -> int:
        return id(self)

    def _combine(self, other: object) -> Self:
        """Plots are put together with operators, and types are with `|`."""
        return self if isinstance(other, Inert | type | None) else self._refuse()

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError(
            f"The script needs the value of {self._path}, but that library is missing or needs "
            "the network. Install it where scripts run, or write the value in the script."
        )

    __add__ = __radd__ = __mul__ = __rmul__ = __or__ = __ror__ = __and__ = _combine
    __sub__ = __rsub__ = __truediv__ = __rtruediv__ = __lt__ = __gt__ = __le__ = __ge__ = _refuse
    __float__ = __index__ = __array__ = __len__ = __contains__ = __iter__ = _refuse


class ProgressBar(Inert):
    """Yields the items that it wraps, and shows nothing."""

    def __init__(self, items: Iterable[Any] | None) -> None:
        super().__init__("a progress bar()", {})
        self._items = items

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        return self._refuse() if self._items is None else iter(self._items)

    def __len__(self) -> int:  # type: ignore[override]
        return len(self._items)  # type: ignore[arg-type]

    def __call__(self, items: Iterable[Any] | None = None, *args: Any, **kwargs: Any) -> Any:
        return ProgressBar(items)
