"""Replaces process pools, which a sandbox cannot start, by ones that run tasks in turn."""

import concurrent.futures
import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from typing import Any

from qassay_frontends.hooks import after_import, replace, substitute


def stand_in() -> None:
    after_import("multiprocessing.pool", lambda module: substitute(module, "Pool", _SerialPool))
    after_import("concurrent.futures.process", _replace_executor)
    after_import("joblib", lambda joblib: replace(joblib.Parallel, "__call__", lambda _: _in_turn))


def _replace_executor(process: Any) -> None:
    for module in (concurrent.futures, process):
        substitute(module, "ProcessPoolExecutor", _SerialExecutor)


def _in_turn(_: object, tasks: Iterable[Any]) -> list[Any]:
    return [function(*args, **kwargs) for function, args, kwargs in tasks]


class _SerialExecutor(Executor):
    def __init__(
        self,
        max_workers: int | None = None,
        mp_context: object = None,
        initializer: Callable[..., object] | None = None,
        initargs: Iterable[Any] = (),
        **_: Any,
    ) -> None:
        if initializer:
            initializer(*initargs)

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(fn(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


class _AsyncResult:
    """What a pool's `_async` methods return."""

    def __init__(self, value: Any, callback: Callable[[Any], object] | None) -> None:
        self.get = lambda timeout=None: value
        self.wait = self.ready = self.successful = lambda timeout=None: True
        if callback:
            callback(value)


class _SerialPool(contextlib.AbstractContextManager["_SerialPool"]):
    def __init__(
        self,
        processes: int | None = None,
        initializer: Callable[..., object] | None = None,
        initargs: Iterable[Any] = (),
        *_: Any,
        **__: Any,
    ) -> None:
        if initializer:
            initializer(*initargs)

    def imap(self, func: Any, iterable: Iterable[Any], chunksize: Any = None) -> Iterator[Any]:
        return map(func, iterable)

    def map(self, func: Any, iterable: Iterable[Any], chunksize: Any = None) -> list[Any]:
        return list(self.imap(func, iterable))

    def starmap(self, func: Any, iterable: Iterable[Any], chunksize: Any = None) -> list[Any]:
        return list(itertools.starmap(func, iterable))

    def apply(self, func: Any, args: Iterable[Any] = (), kwds: Any = None) -> Any:
        return func(*args, **kwds or {})

    def __getattr__(self, name: str) -> Callable[..., _AsyncResult]:
        if not name.endswith("_async"):
            raise AttributeError(name)
        method = getattr(self, name.removesuffix("_async"))

        def start(*args: Any, callback: Any = None, error_callback: Any = None, **more: Any) -> Any:
            return _AsyncResult(method(*args, **more), callback)

        return start

    def close(self, *_: object) -> None:
        """There is nothing to end."""

    imap_unordered, join, terminate, __exit__ = imap, close, close, close
