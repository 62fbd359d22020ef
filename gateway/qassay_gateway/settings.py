"""The gateway's settings."""

from pathlib import Path

from pydantic import Field
from pydantic_settings import SettingsConfigDict

from qassay_server.settings import ServerSettings

DEFAULT_PORT = 9742
LAST_FALLBACK_PORT = 9761


class GatewaySettings(ServerSettings):
    """Read from `QASSAY_` variables, and from the `NUCLEI_` ones that the desktop app sets.

    Attributes:
        port: The WebSocket port, or 0 for any free one. If it is left at its default and is
            taken, the following ports up to 9761 are tried.
        allowed_hosts: `Host` headers to accept beyond loopback and `host`. An entry without a
            port accepts any port.
        strict_port: Never fall back to another port. The app sets it, so it also means that the
            ready line cannot wait for warm services, nor the exit for running jobs.
        dev: Accept the origins of the desktop app's development server.
        insecure_dev: Allow serving on loopback without a token, and so without a handshake.
        runtime_dir: Where to leave the address and token for local scripts.
        tls_cert_file: A PEM certificate chain. With it, both ports speak only TLS.
        tls_key_file: Its private key.
        queue_size: How many calls may wait in each lane of each pool. One token gets at most
            half of the places, and one connection a third.
        wake_seconds: How long a job waits for a GPU pool that has no replica.
        runner_gpu_address: Where the runners for `sim-gpu` are, if apart from the others.
        runner_qpu_address: Likewise for `ibm:` targets.
        trainability_gpu_address: Likewise for the trainability replicas that have a GPU.
        remote: Another gateway, as `grpcs://host:port`, that stands for all four services.
        stock_kernel: The command that starts the desktop app's own kernel, which then answers
            all but the Lab's messages.
    """

    model_config = SettingsConfigDict(populate_by_name=True)

    port: int = Field(default=DEFAULT_PORT, ge=0, le=65535)
    allowed_hosts: tuple[str, ...] = ()
    strict_port: bool = Field(default=False, validation_alias="NUCLEI_KERNEL_STRICT_PORT")
    dev: bool = Field(default=False, validation_alias="NUCLEI_KERNEL_DEV")
    insecure_dev: bool = Field(default=False, validation_alias="NUCLEI_KERNEL_INSECURE_DEV")
    runtime_dir: Path = Field(
        default=Path("~/.nuclei/runtime"), validation_alias="NUCLEI_RUNTIME_DIR"
    )
    tls_cert_file: Path | None = None
    tls_key_file: Path | None = None
    queue_size: int = Field(default=768, ge=0)
    wake_seconds: float = Field(default=900, gt=0)
    runner_gpu_address: str | None = None
    runner_qpu_address: str | None = None
    trainability_gpu_address: str | None = None
    remote: str | None = None
    stock_kernel: str | None = None

    @property
    def scheme(self) -> str:
        return "wss" if self.tls_cert_file else "ws"

    @property
    def candidate_ports(self) -> range:
        """The ports to try, in order."""
        chosen = self.strict_port or "port" in self.model_fields_set
        return range(self.port, (self.port if chosen else LAST_FALLBACK_PORT) + 1)
