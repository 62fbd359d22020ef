"""Runs rendered containers as processes on loopback. No image is built, and no pod is run.

Bubblewrap gives each a read-only root with its declared volumes, its user, and the image's
scripts and variables. This Python's environment stands in for the image's. Each gets a loopback
address in place of 0.0.0.0 and a hosts file in place of DNS, so every port and every pool's
address stays as rendered. Resource limits and network policies are not enforced.
"""

import contextlib
import json
import os
import re
import secrets
import subprocess
import sys
import tempfile
import urllib.request
from dataclasses import dataclass
from pathlib import Path

import grpc
import psutil
from grpc_health.v1 import health_pb2, health_pb2_grpc

from cluster.manifests import container_of, labels_of, objects, pod_of, values_of
from cluster.tools import ROOT, background, make_certificate, tool
from support.servers import START_SECONDS, outside_environment, wait_until

IMAGES = ROOT / "deploy" / "images"
PUBLIC_NAME = "gateway.qassay.svc"
_SCRIPTS = ("start", "cpu-levels", "compile-kernels")
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/sys", "/etc/ld.so.cache")
_HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def compile_kernels(folder):
    """Runs the image's own build step."""
    path = os.pathsep.join([f"{sys.prefix}/bin", os.defpath])
    environment = outside_environment() | {"PATH": path}
    subprocess.run([IMAGES / "compile-kernels", folder], env=environment, check=True)


def image_of(container):
    """Returns the entry point and the variables that the Dockerfiles give a container."""
    text = (IMAGES / "cpu.Dockerfile").read_text().rpartition("\nFROM ")[2]
    if "-gpu:" in container["image"]:
        text += (IMAGES / "gpu.Dockerfile").read_text()
    pairs = " ".join(re.findall(r"^ENV (.*)", text, re.MULTILINE)).split()
    (entry,) = re.findall(r"^ENTRYPOINT (.*)", text, re.MULTILINE)
    return json.loads(entry), dict(pair.split("=", 1) for pair in pairs)


@dataclass(frozen=True)
class Pod:
    """One replica.

    Attributes:
        deployment: What it was made from.
        address: Its own on loopback.
        folder: Holds its `log`, and a folder for each volume.
        launcher: Bubblewrap, which ends when the container does.
    """

    deployment: dict
    address: str
    folder: Path
    launcher: subprocess.Popen

    @property
    def log(self):
        return (self.folder / "log").read_text()

    @property
    def first_process(self):
        (child,) = psutil.Process(self.launcher.pid).children()
        return child

    def passes(self, probe):
        """Makes a probe's call, as a kubelet would."""
        port = container_of(self.deployment)[probe]["grpc"]["port"]
        options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
        with grpc.insecure_channel(f"{self.address}:{port}", options) as channel:
            try:
                check = health_pb2_grpc.HealthStub(channel).Check
                answer = check(health_pb2.HealthCheckRequest(), timeout=20)
            except grpc.RpcError:
                return False
        return answer.status == answer.SERVING

    def wait_until_started(self):
        wait_until(
            lambda: self.launcher.poll() is not None or self.passes("startupProbe"), START_SECONDS
        )
        assert self.launcher.poll() is None, self.log

    def get(self, path, port=9464):
        with _HTTP.open(f"http://{self.address}:{port}{path}", timeout=20) as response:
            return response.read().decode()


class Lab(contextlib.ExitStack):
    """Starts an overlay's containers, with made-up Secrets. Leaving kills them.

    Attributes:
        token: A caller's.
        certificate: The gateway's, for its clients to trust.
        pods: By Deployment, those that were started.
    """

    def __init__(self, overlay, kernels):
        super().__init__()
        self._deployments = objects(overlay, "Deployment")
        self._services, self._kernels = objects(overlay, "Service"), kernels
        self._folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        subnet = f"127.{1 + secrets.randbelow(250)}.{secrets.randbelow(250)}"
        addresses = [f"{subnet}.{number}" for number in range(1, 32)]
        self._free = iter(addresses)
        names = [f"DNS:{PUBLIC_NAME}", *(f"IP:{address}" for address in addresses)]
        self.certificate, key = make_certificate(self._folder, *names)
        self.token, self.pods = secrets.token_hex(32), {}
        self._secrets = {
            "qassay-service-token": {"token": secrets.token_hex(32)},
            "qassay-tokens": {"tokens": f"ada={self.token}\n"},
            "qassay-tls": {"tls.crt": self.certificate.read_text(), "tls.key": key.read_text()},
            "qassay-ibm": {"token": "not-a-token"},
        }
        self._etc = {
            "hosts": "",
            "host.conf": "multi on\n",
            "nsswitch.conf": "hosts: files\n",  # So no name server is ever asked.
            "passwd": "qassay:x:65532:65532::/tmp:/bin/sh\n",
        }
        for name, text in self._etc.items():
            _write(self._folder / name, text)

    def start(self, name):
        """Returns a new replica of a Deployment, without waiting for it."""
        deployment, address = self._deployments[name], next(self._free)
        container, folder = container_of(deployment), self._folder / address
        folder.mkdir()
        entry, variables = image_of(container)
        variables |= self._variables(deployment)
        assert variables["QASSAY_HOST"] == "0.0.0.0"
        variables["QASSAY_HOST"] = address
        command = [*self.confinement(deployment, folder), *entry, *container["args"]]
        launcher = self.enter_context(background(command, folder / "log", env=variables))
        self.pods.setdefault(name, []).append(pod := Pod(deployment, address, folder, launcher))
        self._publish()
        return pod

    def confinement(self, deployment, folder):
        """Returns the start of a command line that runs the rest as the container would."""
        assert container_of(deployment)["securityContext"]["readOnlyRootFilesystem"]
        line = [tool("bwrap"), "--die-with-parent", "--unshare-pid", "--as-pid-1", "--chdir", "/"]
        line += ["--proc", "/proc", "--dev", "/dev", "--remount-ro", "/dev"]

        def mount(source, target, how="--ro-bind"):
            for parent in reversed(Path(target).parents[:-1]):
                line.extend(["--dir", str(parent)])
            line.extend([how, str(source), str(target)])

        for volume, place in self._volumes(deployment, folder):
            is_writable = "emptyDir" in volume and not place.get("readOnly")
            how = "--bind" if is_writable else "--ro-bind"
            mount(folder / volume["name"], place["mountPath"], how)
        for path in (*_SYSTEM, sys.base_prefix, sys.prefix, ROOT):
            mount(path, path, "--ro-bind-try")
        for name in self._etc:
            mount(self._folder / name, f"/etc/{name}")
        for name in _SCRIPTS:
            mount(IMAGES / name, f"/opt/qassay/{name}")
        mount(self._kernels, "/opt/qassay/kernels")
        mount(f"{sys.prefix}/bin/qassay", "/opt/qassay/venv/bin/qassay")
        mount(tool("tini"), "/opt/qassay/venv/bin/tini")
        line += ["--remount-ro", "/"]
        context = pod_of(deployment)["securityContext"]
        user, group = str(context["runAsUser"]), str(context["runAsGroup"])
        if os.geteuid() != 0:
            return [*line, "--unshare-user", "--uid", user, "--gid", group]
        drop = ["--clear-groups", "--bounding-set=-all", "--no-new-privs", "--pdeathsig=keep"]
        return [*line, tool("setpriv"), "--reuid", user, "--regid", group, *drop]

    def _volumes(self, deployment, folder):
        """Makes each volume's folder, and yields it with its mount."""
        volumes = {volume["name"]: volume for volume in pod_of(deployment)["volumes"]}
        for place in container_of(deployment)["volumeMounts"]:
            volume, path = volumes[place["name"]], folder / place["name"]
            path.mkdir(exist_ok=True)
            path.chmod(0o777)
            if secret := volume.get("secret"):
                for key, text in self._secrets[secret["secretName"]].items():
                    _write(path / key, text, secret["defaultMode"])
                    if os.geteuid() == 0:
                        os.chown(path / key, 0, pod_of(deployment)["securityContext"]["fsGroup"])
                    else:
                        (path / key).chmod(0o600)
            yield volume, place

    def _variables(self, deployment):
        variables = values_of(deployment)
        for variable in container_of(deployment)["env"]:
            if reference := variable.get("valueFrom", {}).get("secretKeyRef"):
                secret = self._secrets[reference["name"]]
                if reference["key"] in secret or not reference.get("optional"):
                    variables[variable["name"]] = secret[reference["key"]]
        return variables

    def behind(self, service):
        """Returns the replicas that a Service selects."""
        selector = self._services[service]["spec"]["selector"].items()
        started = (pod for pods in self.pods.values() for pod in pods)
        return [pod for pod in started if selector <= labels_of(pod.deployment).items()]

    def _publish(self):
        lines = [f"{pod.address} {name}\n" for name in self._services for pod in self.behind(name)]
        _write(self._folder / "hosts", "".join(lines))


def _write(path, text, mode=0o644):
    path.write_text(text)
    path.chmod(mode)
