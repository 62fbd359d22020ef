"""Imitates a notebook's magics and shell commands, without IPython or a shell."""

import os
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from qassay_frontends.notebook_cells import magic_words, run_arguments
from qassay_frontends.notebooks import as_script
from qassay_runner.scripts.stand_ins.inert import Inert

# Leaving these out changes nothing that a script computes, so no note mentions them.
_HARMLESS_MAGICS = """
    aimport autoreload capture config conda html javascript js latex load_ext ls mamba markdown
    matplotlib pinfo pip pip3 precision prun pwd qiskit_copyright qiskit_version_table reload_ext
    svg tensorboard time timeit watermark who whos xmode
"""
_PYLAB = "from pylab import *; import matplotlib, numpy, pylab"


class Shell(Inert):
    """Has the methods of IPython's shell that a converted notebook calls."""

    def __init__(self, note: Callable[[str], None]) -> None:
        super().__init__("get_ipython()", {})
        self._note = note
        self.config: dict[str, Any] = {}

    def system(self, command: str) -> Inert:
        """Runs nothing. What it returns cannot be mistaken for the command's output."""
        if not {"pip", "pip3", "conda"} & set(command.split()):
            self._note("The notebook's shell commands were not run.")
        return Inert("a shell command().output", {})

    getoutput = system

    def run_line_magic(self, name: str, line: str = "") -> Any:
        """Does what `%run`, `%cd`, `%env` and `%pylab` do, and leaves out the rest."""
        namespace = sys._getframe(1).f_globals
        if name == "run":
            _run(line, namespace)
        elif name == "cd":
            self._change_folder(" ".join(word for word in magic_words(line) if word != "-q"))
        elif name in ("env", "set_env") and line:
            key, is_set, value = line.partition("=" if "=" in line else " ")
            if not is_set:
                return os.environ[key]
            os.environ[key.strip()] = value.strip()
        elif name == "pylab":
            exec(_PYLAB, namespace)
        elif name not in _HARMLESS_MAGICS.split():
            self._note(f"The notebook's %{name:.40} was not run.")
        return Inert(f"%{name}().result", {})

    def run_cell_magic(self, name: str, line: str, cell: str) -> None:
        """Does what `%%writefile` does, and leaves out the rest."""
        words = magic_words(line)
        if name in ("file", "writefile") and words:
            mode = "a" if {"-a", "--append"} & set(words) else "w"
            path = Path(words[-1])
            path.parent.mkdir(parents=True, exist_ok=True)  # A shell command may have made it.
            with path.open(mode, encoding="utf-8") as file:
                file.write(cell.removesuffix("\n") + "\n")
            sys.path_importer_cache.clear()
        elif name == "capture" and words and words[-1].isidentifier():
            sys._getframe(1).f_globals[words[-1]] = Inert("%%capture().output", {})
        elif name not in _HARMLESS_MAGICS.split():
            self._note(f"The notebook's %%{name:.40} cells were not run.")

    def loop_runner(self, awaitable: Awaitable[Any]) -> Any:
        """Returns the result of a top-level `await`."""
        import asyncio

        async def wait() -> Any:
            return await awaitable

        return asyncio.run(wait())

    def _change_folder(self, folder: str) -> None:
        try:
            os.chdir(folder)
        except OSError:  # IPython only prints this, and goes on.
            self._note("A %cd was skipped, since its folder was not sent with the notebook.")


def _run(line: str, namespace: dict[str, Any]) -> None:
    """Runs a file as `__main__`, and gives the notebook its variables."""
    options, command = run_arguments(line)
    if not command:
        raise ValueError("%run needs the name of a file.")
    path = Path(command[0]).absolute()
    is_notebook = path.suffix == ".ipynb"
    code = as_script(path.read_text(encoding="utf-8-sig")) if is_notebook else path.read_bytes()
    own = {"__name__": "__main__", "__file__": str(path)}
    scope = namespace if is_notebook or "-i" in options else dict(own)
    previous, sys.argv = sys.argv, command
    sys.path.insert(0, str(path.parent))
    try:
        exec(compile(code, path, "exec", dont_inherit=True), scope)
    except SystemExit as error:
        if error.code:
            raise
    finally:
        sys.argv = previous
    namespace.update({name: value for name, value in scope.items() if not name.startswith("__")})
