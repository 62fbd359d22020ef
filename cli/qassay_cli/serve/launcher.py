"""Writes the script that the desktop app starts in place of its own kernel."""

import os
import pprint
import shlex
import sys
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from urllib.parse import quote

from qassay_engine.errors import QassayError
from qsolve.host.files import write_whole

BUNDLED = "bundled"

_TEMPLATE = "launcher.py.in"
_CARRIED = ("QASSAY_", "PYTHONHOME", "PYTHONPATH", "LD_LIBRARY_PATH")
_SECRETS = ("QASSAY_TOKEN", "QASSAY_SERVICE_TOKEN")
# The app has no use for the gRPC port, and may never read the log.
_DEFAULTS = {"QASSAY_GRPC_PORT": "0", "QASSAY_LOG_LEVEL": "warning"}


def write_launcher(path: Path, overrides: Mapping[str, object]) -> list[str]:
    """Writes a launcher that has this process's settings, and returns what to tell the user.

    Raises:
        QassayError: `invalid_setting` for a setting that could not work, or a file that cannot
            be written.
    """
    from qassay_gateway.editor.stock_kernel import kernel_command
    from qassay_gateway.remote import remote_addresses
    from qassay_gateway.settings import GatewaySettings

    own, token = GatewaySettings.load(**overrides), os.getenv("QASSAY_TOKEN", "").strip()
    template = resources.files(__package__).joinpath(_TEMPLATE).read_text("utf-8")
    mark = template.partition("\n")[0].encode()
    kept = path.with_name(f"{path.stem}_stock{path.suffix}")
    if own.remote:
        remote_addresses(own.remote, token)
    if own.stock_kernel == BUNDLED:
        kernel_command(own.model_copy(update={"stock_kernel": "env"}))
    elif own.stock_kernel:
        overrides = {**overrides, "stock_kernel": _from_anywhere(kernel_command(own), path)}
    messages = []
    try:
        is_stock = path.exists() and mark not in path.read_bytes()
        if own.stock_kernel == BUNDLED and not (is_stock or kept.exists()):
            raise QassayError(
                "invalid_setting",
                f"--stock-kernel {BUNDLED} needs the app's own kernel at {path}, but there is "
                "none. Name the app's kernel/server.py.",
            )
        token_file = _keep_token(own.remote, token) if own.remote else None
        if token_file:
            messages.append(f"Saved your token in {token_file}.")
        constants = {
            "PYTHON": sys.executable,
            "SETTINGS": _settings(overrides),
            "TOKEN_FILE": token_file and str(token_file),
            "STOCK_KERNEL": kept.name if own.stock_kernel == BUNDLED else None,
        }
        lines = (f"{name} = {pprint.pformat(value)}" for name, value in constants.items())
        if is_stock:
            write_whole(kept, path.read_bytes())
            messages.append(f"Kept the app's own kernel as {kept}. Move it back to undo this.")
        write_whole(path, template.replace("@CONSTANTS@", "\n".join(lines)), mode=0o644)
    except OSError as error:
        raise QassayError(
            "invalid_setting",
            f"Cannot write the launcher: {error.strerror}: {error.filename}. Name the app's "
            "kernel/server.py, in a folder that you may change.",
        ) from None
    return [*messages, f"Wrote {path}. Restart the app."]


def _from_anywhere(command: list[str], launcher: Path) -> str:
    """Returns a kernel's command with the full path of each file that it names."""
    words = [str(Path(word).absolute()) if Path(word).is_file() else word for word in command]
    if os.path.realpath(launcher) in map(os.path.realpath, words):
        raise QassayError(
            "invalid_setting",
            f"--stock-kernel runs {launcher}, which would become the launcher and start itself. "
            f"Use --stock-kernel {BUNDLED}.",
        )
    return shlex.join(words)


def _settings(overrides: Mapping[str, object]) -> dict[str, str]:
    """Returns the variables to write in, since the app lacks this shell's variables and folder."""
    given = {
        name: str(Path(value).absolute()) if name.endswith(("_FILE", "_DIR")) else value
        for name, value in os.environ.items()
        if value and name not in _SECRETS and name.startswith(_CARRIED)
    }
    return _DEFAULTS | given | {f"QASSAY_{k.upper()}": str(v) for k, v in overrides.items()}


def _keep_token(remote: str, token: str) -> Path:
    """Saves the token apart from the launcher, which may be in a checkout or a shared folder."""
    folder = Path(os.getenv("XDG_CONFIG_HOME") or Path.home() / ".config").absolute() / "qassay"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = folder / f"{quote(remote.partition('//')[2], safe='')}.token"
    write_whole(path, token + "\n", mode=0o600)
    return path
