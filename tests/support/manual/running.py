"""Runs a page's blocks in order, as a reader would."""

import contextlib
import doctest
import io
import os
import re
import shlex
import shutil
import socket
import sys
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import qassay
from reference.commands import commands
from support.manual.pages import ROOT, Block, Page
from support.manual.shell import Shell, commands_in, open_shell
from support.servers import Server, outside_environment

_PORT = re.compile(r"(?:(?<=localhost:)|(?<=127\.0\.0\.1:)|(?<=port[ =])|(?<=PORT=))\d{4,5}\b")
_SERVE = re.compile(r"^[^#]*\bqassay serve\b(?![^#]*(--write-launcher|--help| -h))")
_BEYOND_THIS_FOLDER = re.compile(
    r"(?:^|[;&|(])\s*(?:\w+=\S*\s+)*(?:python3? -m )?"
    r"(?:make|pipx?|uvx?|git|docker|kubectl|helm|sudo|ssh|apt|apt-get|conda|micromamba)\s"
    r"|\bexample\.(?:org|com)\b|\b(?:https?|wss?|grpcs)://(?!localhost|127\.0\.0\.1)|\bibm:"
    r"|(?<![\w.-])(?!localhost:|127\.0\.0\.1:)[\w.-]+:97\d\d\b|(?:--host[ =]|_HOST=)(?!localhost)",
    re.MULTILINE,
)
_READS_AN_EXAMPLE = re.compile(r"qassay (?!search)\w+ examples/(?!.*--(out|rep|fig))[^$<>|&;\n]*")
_outcomes: dict[str, tuple[int, str]] = {}
_SEARCH_EVALUATIONS = 24
# A command that sets a QASSAY_ variable is about a server of its own, and keeps it.
_QASSAY_FUNCTION = """
qassay() {{
    if [[ $1 = search && "$*" != *--max-evaluations* ]]; then
        set -- "$@" --max-evaluations {evaluations}
    fi
    if [[ " {served} " = *" $1 "* && "$*" != *--server* ]] &&
        ! compgen -e QASSAY_ | grep -vx QASSAY_TOKEN > /dev/null; then
        QASSAY_TOKEN={token} command qassay "$@" --server {address}
    else
        command qassay "$@"
    fi
}}
"""


def run_page(page: Page, scratch: Path, server: Server) -> None:
    """Raises `AssertionError`, with its place, at the first block that does not work."""
    blocks = [block for block in page.blocks() if _is_live(block)]
    if not blocks:
        return
    work = scratch / "work"
    shutil.copytree(ROOT / "examples", work / "examples")
    is_workflow = page.path.with_name("qsolve.yaml").exists()
    folder = work / page.path.parent.relative_to(page.root) if is_workflow else work
    serves = any(
        _SERVE.search(line) for block in blocks if block.is_shell for line in block.text.split("\n")
    )
    environment = outside_environment() | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "HOME": str(scratch),
        "XDG_CONFIG_HOME": str(scratch / ".config"),
        "XDG_CACHE_HOME": os.getenv("XDG_CACHE_HOME") or str(Path.home() / ".cache"),
        "COLUMNS": "100",
        "PYTHONHASHSEED": "0",  # Or `qsolve` starts a second time to set it.
    }
    ports = {}
    if not serves:
        environment["QASSAY_TOKEN"] = server.token
        addresses = {"9742": server.ws_url, "9770": server.grpc_address}
        ports = {usual: address.rpartition(":")[2] for usual, address in addresses.items()}
    with open_shell(folder, scratch, environment) as shell:
        reader = _Reader(shell, server, ports)
        for block in blocks:
            try:
                reader.follow(block)
            except Exception as failure:
                raise AssertionError(f"{block.place}: {failure}") from failure


def _is_live(block: Block) -> bool:
    if "skip" in block.notes:
        return False
    return block.is_shell or block.language == "python" or bool(block.notes)


def shows(shown: str, output: str) -> bool:
    """Returns whether `shown` is an excerpt of `output`, spacing aside. `...` is a gap."""
    pieces = (r"\s+".join(map(re.escape, piece.split())) for piece in re.split(r"\.\.\.|…", shown))
    return bool(re.search(rf"(?<!\S){'.*?'.join(pieces)}(?!\S)", output, re.DOTALL))


class _Reader:
    """Someone with one terminal and one Python session."""

    def __init__(self, shell: Shell, server: Server, ports: dict[str, str]) -> None:
        self._shell, self._server, self._ports = shell, server, ports
        self._globals = {"__name__": "__main__"}
        # What the last block printed, or None if it needed a program that is not here.
        self._output: str | None = ""
        served = [
            name.removeprefix("qassay ")
            for name, command in commands().items()
            if any("--server" in parameter.flags for parameter in command.parameters)
        ]
        function = _QASSAY_FUNCTION.format(
            evaluations=_SEARCH_EVALUATIONS,
            served=" ".join(served),
            token=server.token,
            address=shlex.quote(server.grpc_address),
        )
        assert shell.run(function) == (0, "")

    def follow(self, block: Block) -> None:
        text = _PORT.sub(lambda port: self._port(port[0]), block.text)
        if "output" in block.notes:
            if self._output is not None:
                _expect(text, self._output)
        elif "file" in block.notes:
            path = Path(self._shell.state()[0], block.notes["file"])
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        elif block.language == "python":
            _stays_here(text)
            self._output = self._python(text, block.place)
        elif "grpcurl" in text and not shutil.which("grpcurl"):
            self._output = None
        else:
            assert block.is_shell, "Only an sh or console block has an exit status."
            self._output = "".join(self._commands(text, block))

    def _port(self, usual: str) -> str:
        """Returns the port that stands for this one, so that no other server is ever called."""
        while usual not in self._ports:
            with socket.create_server(("127.0.0.1", 0)) as probe:
                if (free := str(probe.getsockname()[1])) not in self._ports.values():
                    self._ports[usual] = free
        return self._ports[usual]

    def _commands(self, text: str, block: Block) -> Iterator[str]:
        steps = commands_in(text, prompted=block.language == "console")
        status, _, culprit = block.notes.get("exit", "0").partition(" from ")
        assert any(culprit in command for command, _ in steps), f"No command has {culprit!r}."
        if any(_SERVE.search(command) for command, _ in steps):
            self._shell.stop_servers()
        for index, (command, shown) in enumerate(steps, 1):
            _stays_here(command)
            if _SERVE.search(command):
                ports = f"QASSAY_PORT={self._port('9742')} QASSAY_GRPC_PORT={self._port('9770')}"
                found, output = self._shell.start_server(command, f"{ports} QASSAY_WARM_UP=minimal")
            else:
                found, output = self._run(command)
            is_culprit = culprit in command if culprit else index == len(steps)
            wanted = int(status) if is_culprit else 0
            assert found == wanted, f"{command.strip()}\nexited {found}, not {wanted}:\n{output}"
            _expect(shown, output)
            yield output

    def _run(self, command: str) -> tuple[int, str]:
        """Pages repeat commands that depend on an example alone, so each of those runs once."""
        if not _READS_AN_EXAMPLE.fullmatch(command.strip()):
            return self._shell.run(command)
        folder, environment = self._shell.state()
        settings = {name for name in environment if name.startswith("QASSAY_")} - {"QASSAY_TOKEN"}
        if settings or set(re.split(r"[\s=]", command)) & {p.name for p in Path(folder).iterdir()}:
            return self._shell.run(command)
        if command not in _outcomes:
            _outcomes[command] = self._shell.run(command)
        return _outcomes[command]

    def _python(self, text: str, place: str) -> str:
        """Runs in this process, where Qiskit is loaded already."""
        folder, environment = self._shell.state()
        server, plain_init = self._server, qassay.Client.__init__

        def shared_init(client, address=None, /, **options):
            if not (address := address or options.pop("server", None)):
                address, options = server.grpc_address, {"token": server.token}
            plain_init(client, address, **options)

        with (
            contextlib.chdir(folder),
            mock.patch.dict(os.environ, environment, clear=True),
            mock.patch.object(qassay.Client, "__init__", shared_init),
            contextlib.redirect_stdout(io.StringIO()) as printed,
        ):
            if text.startswith(">>>"):
                test = doctest.DocTestParser().get_doctest(text, self._globals, place, place, 0)
                runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
                failed, _ = runner.run(test, out=printed.write, clear_globs=False)
                assert not failed, printed.getvalue()
                self._globals = test.globs
            else:
                exec(compile(text, place, "exec"), self._globals)
        return printed.getvalue()


def _stays_here(text: str) -> None:
    found = _BEYOND_THIS_FOLDER.search(re.sub(r"(?m)(^|\s)# .*", "", text))
    assert not found, (
        f"`{found[0].strip()}` reaches beyond the page's folder, so it was not run. "
        "Put `<!-- test: skip, REASON -->` before the block."
    )


def _expect(shown: str, output: str) -> None:
    if shown.strip():
        assert shows(shown, output), f"The page shows:\n{shown}\nThe output is:\n{output}"
