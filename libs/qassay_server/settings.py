"""The settings that every server reads from its environment."""

import ipaddress
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from qassay_engine.errors import QassayError


class ServerSettings(BaseSettings):
    """Read from `QASSAY_` variables. Each service adds its own in a subclass.

    Attributes:
        host: The address to listen on.
        grpc_port: The gRPC port, or 0 for any free one.
        metrics_port: The Prometheus port, 0 for any free one, or None for no metrics.
        health_port: A port that answers only health checks, never with TLS; None for none.
        tokens_file: Lines of `NAME=TOKEN`: more callers to accept. It is read again as it changes.
        log_level: The least severe log records to write.
        grace_seconds: How long running calls may go on after SIGTERM. By default 20 minutes,
            or half a second for a server of everything.
        warm_up: `full` loads all that any request may need before the service reports
            SERVING. `minimal` loads only what every request needs, for a one-off command.
        discovery_address: Where the discovery service is, if not in this process.
        lint_address: Where the lint service is, if not in this process.
        runner_address: Where the runner is, if not in this process.
        trainability_address: Where the trainability service is, if not in this process.
    """

    model_config = SettingsConfigDict(env_prefix="QASSAY_", env_ignore_empty=True, frozen=True)

    host: str = "localhost"
    grpc_port: int = Field(default=9770, ge=0, le=65535)
    metrics_port: int | None = Field(default=None, ge=0, le=65535)
    health_port: int | None = Field(default=None, ge=0, le=65535)
    tokens_file: Path | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    grace_seconds: float | None = Field(default=None, ge=0, le=86_400)
    warm_up: Literal["full", "minimal"] = "full"
    discovery_address: str | None = None
    lint_address: str | None = None
    runner_address: str | None = None
    trainability_address: str | None = None

    @classmethod
    def load(cls, **overrides: Any) -> Self:
        """Reads the environment. Overrides win; those that `cls` has no field for are ignored.

        Raises:
            QassayError: `invalid_setting`, naming the variable.
        """
        try:
            return cls(**{name: overrides[name] for name in overrides.keys() & cls.model_fields})
        except ValidationError as error:
            faults = [_explain(fault) for fault in error.errors()]
        except SettingsError as error:
            field = str(error).split('"')[1]
            faults = [
                f"{_variable(field)} must be a list in JSON, even of one item: "
                """'["first", "second"]' in a shell."""
            ]
        raise QassayError("invalid_setting", " ".join(faults))

    def address_of(self, service: str) -> str:
        """Returns where a service's replicas are, or raises `invalid_setting`."""
        from qassay_server.pools.addresses import check_address

        variable = f"QASSAY_{service.upper()}_ADDRESS"
        if not (address := getattr(self, f"{service}_address")):
            raise QassayError(
                "invalid_setting",
                f"The {service} service is not in this process. Set {variable} to its host:port.",
            )
        check_address(address, variable)
        return str(address)

    def listening_address(self, port: int) -> str:
        return f"[{self.host}]:{port}" if ":" in self.host else f"{self.host}:{port}"

    @property
    def loopback_only(self) -> bool:
        """Whether no other machine can reach `host`."""
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"


def _variable(field: object) -> str:
    name = str(field)  # A field with an alias is reported under the variable's full name.
    return name if name.isupper() else f"QASSAY_{name.upper()}"


def _explain(fault: Mapping[str, Any]) -> str:
    rule = fault["msg"].removeprefix("Value error, ").partition(", unable to")[0]
    rule = rule.replace("Input should", "It must", 1).removesuffix(".")
    if not fault["loc"]:
        return f"{rule}."
    return f"{_variable(fault['loc'][0])} cannot be {fault['input']!r:.80}. {rule}."
