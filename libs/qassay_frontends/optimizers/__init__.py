"""Hooks on SciPy, JAX and PyTorch, which can train any framework's circuits."""

from functools import partial

from qassay_frontends import hooks
from qassay_frontends.optimizers import jax, scipy, torch
from qassay_frontends.watching import Watcher


def watch(watcher: Watcher) -> None:
    """Hooks each library once the script imports it. Call it within a hook scope."""
    hooks.after_import("scipy.optimize", partial(scipy.watch, watcher))
    hooks.after_import("jax", partial(jax.watch, watcher))
    hooks.after_import("torch", partial(torch.watch, watcher))
