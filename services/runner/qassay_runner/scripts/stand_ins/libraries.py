"""Gives the user's own files an inert copy of a plotting, progress or logging library they lack.

No stand-in enters `sys.modules` or has a finder, so to other libraries it is still not installed.
"""

import contextlib
import dis
import functools
import itertools
import sys
from collections.abc import Callable, Mapping, Sequence
from types import FrameType, ModuleType
from typing import Any

from qassay_frontends.hooks import Function, after_import, replace
from qassay_runner.scripts.layout import is_users_module
from qassay_runner.scripts.stand_ins.inert import Inert, ProgressBar, Working

_PLOTTING = """
    adjustText altair bokeh celluloid cmasher cmocean colorcet graphviz holoviews ipympl ipywidgets
    japanize_matplotlib kaleido livelossplot matplotlib_inline mplcursors mplcyberpunk mplhep
    plotly plotnine pydot pygraphviz pyvis qiskit.tools.jupyter scienceplots seaborn tikzplotlib
    torchinfo torchsummary torchviz tutorial_magics watermark
"""
_PROGRESS = "alive_progress fastprogress halo progress progressbar rich tqdm yaspin"
_LOGGING = """
    aim clearml colorama coloredlogs colorlog comet_ml loguru mlflow neptune prettytable structlog
    tabulate tensorboard tensorboardX termcolor torch.utils.tensorboard wandb
"""
# A script that expects one of these to be missing is finding out where it runs.
_SURROUNDINGS = ("IPython", "google.colab")
_OPTIONAL = frozenset([*f"{_PLOTTING} {_PROGRESS} {_LOGGING}".split(), *_SURROUNDINGS])
# Even when installed, the first needs a browser and the second a network.
_UNUSABLE = ("tqdm.notebook", "wandb")
_TOP_NAMES = frozenset(name.partition(".")[0] for name in _OPTIONAL)


class MissingLibraries:
    """Wraps the builtin `__import__`."""

    def __init__(
        self, original: Function, note: Callable[[str], None], get_ipython: Function
    ) -> None:
        self._original = original
        self._note = note
        self._get_ipython = get_ipython
        self._stand_ins: dict[str, Inert] = {}

    def import_module(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> Any:
        """Imports as Python does, unless the user's file asks for a library that can be spared."""
        library = None
        if not level and name.partition(".")[0] in _TOP_NAMES and is_users_module(globals or {}):
            library = next((prefix for prefix in _prefixes(name) if prefix in _OPTIONAL), None)
        if not library:
            return self._original(name, globals, locals, fromlist, level)
        if not any(prefix in _UNUSABLE for prefix in _prefixes(name)):
            try:
                return self._original(name, globals, locals, fromlist, level)
            except ModuleNotFoundError as error:
                is_missing = error.name in _OPTIONAL or error.name in _prefixes(library)
                if not is_missing or (library in _SURROUNDINGS and _is_guarded(sys._getframe(1))):
                    raise
        stand_in = self._stand_in(library)
        if fromlist:
            return functools.reduce(getattr, name.removeprefix(library).split(".")[1:], stand_in)
        return _outermost_package(library, stand_in)

    def _stand_in(self, library: str) -> Inert:
        if library in self._stand_ins:
            return self._stand_ins[library]
        working = _PROGRESS_FUNCTIONS if library in _PROGRESS.split() else {}
        stand_in = self._stand_ins[library] = Inert(library, working)
        if library == "IPython":
            vars(stand_in)["get_ipython"] = self._get_ipython
        elif library == "wandb":
            _keep_config(stand_in)
        elif library in _PLOTTING.split():
            vars(stand_in)["color_palette"] = _color_palette
            after_import("matplotlib.style", lambda style: replace(style, "use", _if_known))
        if library not in _SURROUNDINGS:
            self._note(
                f"The script's calls to {library} did nothing, since it cannot be used here."
            )
        return stand_in


def _prefixes(name: str) -> list[str]:
    return list(itertools.accumulate(name.split("."), "{}.{}".format))


def _is_guarded(frame: FrameType) -> bool:
    """Returns whether a frame is in the body of a `try`. Only a `with` or a handler has `lasti`."""
    entries = dis.Bytecode(frame.f_code).exception_entries  # type: ignore[attr-defined]
    return any(entry.start <= frame.f_lasti < entry.end and not entry.lasti for entry in entries)


def _outermost_package(name: str, module: object) -> object:
    """Returns what `import a.b` binds to `a`: a view of that package, which also has `b`."""
    parent, _, child = name.rpartition(".")
    if not parent:
        return module
    view = ModuleType(parent)
    vars(view)[child] = module
    vars(view)["__getattr__"] = lambda attribute: getattr(sys.modules.get(parent), attribute)
    return _outermost_package(parent, view)


def _progress_bar(*args: Any, **kwargs: Any) -> ProgressBar:
    """Every library takes the items first, or under one of these names."""
    named = (kwargs[key] for key in ("iterable", "iterator", "sequence", "it") if key in kwargs)
    return ProgressBar(args[0] if args else next(named, None))


_PROGRESS_FUNCTIONS: Working = {
    **dict.fromkeys(("tqdm", "tqdm_notebook", "track", "alive_it", "iter"), _progress_bar),
    **dict.fromkeys(("progressbar", "progress_bar", "master_bar"), _progress_bar),
    **dict.fromkeys(("trange", "tnrange"), lambda *args, **_: ProgressBar(range(*args))),
    "ProgressBar": lambda *args, **_: ProgressBar(None),
    "tenumerate": lambda items, start=0, **_: enumerate(items, start),
    "tzip": lambda *items, **_: zip(*items, strict=False),
    "tmap": lambda *args, **_: map(*args),
    "product": lambda *items, **_: itertools.product(*items),
    **dict.fromkeys(("process_map", "thread_map"), lambda *args, **_: list(map(*args))),
}


def _color_palette(palette: object = None, n_colors: int | None = None, **options: Any) -> Any:
    """Returns what the real Matplotlib takes for colours."""
    return "viridis" if options.get("as_cmap") else [f"C{k}" for k in range(n_colors or 10)]


def _if_known(use_style: Function) -> Function:
    """Ignores an unknown Matplotlib style, which the missing library might have added."""

    def use(style: object) -> None:
        with contextlib.suppress(OSError):
            use_style(style)

    return use


class _WandbConfig(dict[str, Any]):
    """The settings that a script gives to `wandb`, and often reads back from it."""

    __setattr__ = dict.__setitem__

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(
                f"wandb.config has no {name!r}. Give it in wandb.init(config=...)."
            )
        return self[name]

    def update(self, values: Any = None, **options: Any) -> None:  # type: ignore[override]
        super().update(getattr(values, "__dict__", None) or values or {})


def _keep_config(wandb: Inert) -> None:
    run, config = Inert("wandb.init()", {}), _WandbConfig()

    def init(*args: Any, **kwargs: Any) -> Inert:
        config.update(kwargs.get("config"))
        return run

    vars(run).update(config=config)
    vars(wandb).update(config=config, init=init, run=run)
