"""How a service describes itself to the process that hosts it.

The service NAME defines `SERVICE` in `qassay_NAME.hosting`. The record names its classes in text,
so that a process imports only the services that it hosts.
"""

import pkgutil
from collections.abc import Mapping
from typing import NamedTuple, cast


class ServiceRecord(NamedTuple):
    """What is needed to host one service.

    Attributes:
        service: Its class, which is called with the settings and a channel to each peer.
        settings: Its subclass of `ServerSettings`.
        lanes: For each kind of call that queues apart, the setting that counts its slots.
        peers: The services that it calls.
        slow_zygote: The module of a zygote that a private server starts before all else.
    """

    service: str
    settings: str
    lanes: Mapping[str, str]
    peers: tuple[str, ...] = ()
    slow_zygote: str = ""


def find_service(name: str) -> ServiceRecord:
    return cast(ServiceRecord, pkgutil.resolve_name(f"qassay_{name}.hosting:SERVICE"))
