"""Keeps the runner's zygotes and slots, and finds out which guards work on this machine."""

import asyncio
import importlib.util
import logging
import re

from qassay.v1.runner_pb2 import BuildCircuitResponse, GetIsolationResponse
from qassay_engine.errors import QassayError
from qassay_frontends import FRONT_ENDS
from qassay_runner.sandbox.environment import clean_environment
from qassay_runner.sandbox.limits import script_limits
from qassay_runner.sandbox.slots import Slots
from qassay_runner.settings import RunnerSettings
from qassay_server.scratch_folders import ScratchFolder
from qassay_server.workers.zygote import Zygote

# Only chooses the zygote. Any framework can be imported in any of them.
_IMPORTS = r"(?m)^[ \t]*\"?(from[ \t]+|import\b[^#\n]*\b){}\b"


class SandboxManager:
    """What scripts, candidates, the editor and workflows share.

    Args:
        settings: The runner's.
        module: What the scripts' zygotes load. Given an empty task, it reports the isolation.

    Attributes:
        qiskit_zygote, qasm_zygote: The scripts' zygotes with Qiskit, and with no framework.
        extras: Those of the other installed frameworks, which start when first needed.
        quick_slots: The slots of scripts that belong to no job.
        versions: Those of the frameworks, once `isolation` has returned.
    """

    def __init__(self, settings: RunnerSettings, module: str) -> None:
        self._settings = settings
        self._home = ScratchFolder()
        self._environment = clean_environment(home=self._home.path)
        self._zygotes: list[Zygote] = []
        self._slots: list[Slots] = []
        self.qiskit_zygote = self.add_zygote(module, settings.warm_up)
        self.qasm_zygote = self.add_zygote(module, "openqasm")
        installed = (n for n in FRONT_ENDS if n != "qiskit" and importlib.util.find_spec(n))
        self.extras = {name: self.add_zygote(module, name) for name in installed}
        self.quick_slots = self.add_slots("script_slots")
        self._probing = asyncio.Lock()
        self._isolation: GetIsolationResponse | None = None
        self.versions: dict[str, str] = {}
        self._has_warned = False

    def add_zygote(self, module: str, warm_up: str, **variables: str) -> Zygote:
        """Returns a zygote that sees only a clean environment and `variables`, until `stop`."""
        zygote = Zygote(module, warm_up=warm_up, environment=self._environment | variables)
        self._zygotes.append(zygote)
        return zygote

    def add_slots(self, setting: str) -> Slots:
        """Returns new slots, for which `stop` will wait."""
        self._slots.append(Slots(self._settings, setting))
        return self._slots[-1]

    async def start(self) -> None:
        """Warms up the frameworks to preload. It raises as `isolation` does."""
        names = filter(None, self._settings.preload.split(","))
        zygotes = [self.extras.get(name, self.qiskit_zygote) for name in names]
        await asyncio.gather(*(zygote.start() for zygote in zygotes))
        if zygotes or not self._settings.loopback_only:
            await self.isolation(*zygotes[:1])

    async def isolation(self, zygote: Zygote | None = None) -> GetIsolationResponse:
        """Returns the guards that a test child had in force.

        Args:
            zygote: The zygote to fork that child from, if none has run yet. By default Qiskit's.

        Raises:
            QassayError: `isolation_missing`, if one is missing and other machines can call.
        """
        async with self._probing:
            self._isolation = self._isolation or await self._probe(zygote or self.qiskit_zygote)
        return self._isolation

    async def guards(self, zygote: Zygote | None = None, *, runs_code: bool = True) -> list[int]:
        """Returns the guards that a child must have in force, as `SandboxTask` lists them.

        Raises:
            QassayError: `isolation_missing`, if code is to run, a guard is missing and the user
                has not opted out.
        """
        isolation = await self.isolation(zygote)
        if runs_code and isolation.warnings and not self._settings.allow_unconfined:
            raise QassayError(
                "isolation_missing",
                f"No code is run without a full sandbox. {' '.join(isolation.warnings)} Circuit "
                "objects and OpenQASM need none. To run code that you trust with all your "
                "rights, set QASSAY_ALLOW_UNCONFINED=1.",
            )
        if runs_code and not self._has_warned:
            self._has_warned = True
            for warning in isolation.warnings:
                logging.getLogger("qassay.isolation").warning(warning)
        return [isolation.landlock_abi, isolation.seccomp]

    def zygote_for(self, code: str) -> Zygote:
        """Returns the zygote that has already loaded the framework which `code` imports."""
        imported = (name for name in self.extras if re.search(_IMPORTS.format(name), code))
        return self.extras.get(next(imported, ""), self.qiskit_zygote)

    async def stop(self) -> None:
        """Kills every sandbox and removes its files."""
        await asyncio.gather(*(zygote.stop() for zygote in self._zygotes))
        for slots in self._slots:
            await slots.drain()
        self._home.remove()

    async def _probe(self, zygote: Zygote) -> GetIsolationResponse:
        async with self.quick_slots.hold() as slot:
            process = await slot.fork(zygote)
            report, versions = await process.run(b"", [], script_limits(self._settings))
        isolation = GetIsolationResponse.FromString(report)
        self.versions = dict(BuildCircuitResponse.FromString(versions).versions)
        if isolation.warnings and not self._settings.loopback_only:
            raise QassayError(
                "isolation_missing",
                f"The runner will not listen on {self._settings.host} without a full sandbox. "
                f"{' '.join(isolation.warnings)} Fix that, or listen on localhost.",
            )
        return isolation
