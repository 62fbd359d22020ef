"""Supports `--remote`, with which a gateway forwards every call to another gateway."""

import asyncio
import contextlib
import re

from qassay_engine.errors import QassayError
from qassay_gateway.router import Router
from qassay_gateway.routes import SERVICES
from qassay_gateway.settings import GatewaySettings
from qassay_wire.channels import TLS_SCHEME, tls_credentials

_ADDRESS = re.compile(rf"{TLS_SCHEME}([\w.-]+|\[[\w:.]+\]):\d{{1,5}}")
_TIMEOUT_SECONDS = 10
_POLL_SECONDS = 0.02


def remote_addresses(remote: str, token: str | None) -> dict[str, str | None]:
    """Returns the settings that send every call to `remote`.

    Raises:
        QassayError: `invalid_setting` for an address without TLS, no token or no CA file.
    """
    if not _ADDRESS.fullmatch(remote):
        raise QassayError(
            "invalid_setting",
            f"--remote must be a gateway's gRPC address with TLS, such as "
            f"{TLS_SCHEME}lab.example.org:9770, not {remote!r}.",
        )
    if not token:
        raise QassayError(
            "invalid_setting", f"--remote needs your token for {remote}. Set QASSAY_TOKEN to it."
        )
    tls_credentials()
    unused = {name: None for name in GatewaySettings.model_fields if name.endswith("_address")}
    return unused | {f"{service}_address": remote for service in SERVICES}


async def check_remote(router: Router) -> None:
    """Returns once the remote gateway has answered.

    Raises:
        QassayError: `server_unavailable`, which names the token or certificate if it is at fault.
    """
    pool = router.pools[0]
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            while not (pool.serving or pool.fault):  # noqa: ASYNC110
                await asyncio.sleep(_POLL_SECONDS)
    if not pool.serving:
        fault = pool.fault or f"it gave no answer in {_TIMEOUT_SECONDS} s"
        raise QassayError("server_unavailable", f"The remote gateway cannot be used: {fault}.")
