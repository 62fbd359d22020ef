"""Finds the mistyped `QASSAY_` variables, which would otherwise be ignored without a word."""

import difflib
import pkgutil
from collections.abc import Iterable

from qassay_server.hosting.services import SERVICES

_PREFIX = "QASSAY_"
_GATEWAY_SETTINGS = "qassay_gateway.settings:GatewaySettings"
_READ_ELSEWHERE = {"CA_FILE", "GPU_CACHE_DIR", "SERVICE_TOKEN", "TOKEN"}


def unknown_variables(names: Iterable[str]) -> dict[str, str | None]:
    """Returns each `QASSAY_` name that no service reads, with the nearest that one does."""
    unknown = {n.removeprefix(_PREFIX) for n in names if n.startswith(_PREFIX)} - _READ_ELSEWHERE
    known = set(_READ_ELSEWHERE)
    for settings in (*(row.settings for row in SERVICES.values()), _GATEWAY_SETTINGS):
        if unknown:  # Most processes need not import the others' settings.
            known.update(map(str.upper, pkgutil.resolve_name(settings).model_fields))
            unknown = {name for name in unknown if name.upper() not in known}
    return {_PREFIX + name: _nearest(name, known) for name in sorted(unknown)}


def _nearest(name: str, known: set[str]) -> str | None:
    return next((_PREFIX + match for match in difflib.get_close_matches(name, known)), None)
