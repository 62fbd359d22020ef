"""A real Kubernetes control plane on loopback, with KEDA's definition and no node."""

import contextlib
import json
import secrets
import socket
from pathlib import Path

import yaml

from cluster.tools import background, make_certificate, run, tool
from support.servers import START_SECONDS, wait_until

_KEDA = Path(__file__).parent / "keda" / "keda.sh_scaledobjects.yaml"


class ControlPlane(contextlib.ExitStack):
    """etcd and kube-apiserver. Call `start`. Leaving kills them, and their logs stay."""

    def __init__(self, folder):
        super().__init__()
        self._folder, self._config = folder, folder / "kubeconfig"
        self._processes = {}

    def start(self):
        folder, token = self._folder, secrets.token_hex(16)
        store, peer, port = _free_ports(3)
        store, peer = f"http://127.0.0.1:{store}", f"http://127.0.0.1:{peer}"
        certificate, key = make_certificate(folder, "IP:127.0.0.1")
        (folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
        cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(certificate)}
        context = {"cluster": "test", "user": "admin", "namespace": "qassay"}
        config = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": context}],
            "current-context": "test",
        }
        self._config.write_text(json.dumps({"apiVersion": "v1", "kind": "Config", **config}))
        self._launch(
            "etcd",
            data_dir=folder / "etcd",
            listen_client_urls=store,
            advertise_client_urls=store,
            listen_peer_urls=peer,
            initial_advertise_peer_urls=peer,
            initial_cluster=f"default={peer}",
        )
        self._launch(
            "kube-apiserver",
            etcd_servers=store,
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            secure_port=port,
            endpoint_reconciler_type="none",
            service_cluster_ip_range="10.96.0.0/24",
            tls_cert_file=certificate,
            tls_private_key_file=key,
            token_auth_file=folder / "tokens",
            authorization_mode="RBAC",
            service_account_issuer="https://127.0.0.1",
            service_account_key_file=key,
            service_account_signing_key_file=key,
            feature_gates="HPAScaleToZero=true",
        )
        wait_until(self._is_ready, START_SECONDS)
        self.kubectl("create", "-f", _KEDA)
        self.kubectl("wait", "--for=condition=Established", "-f", _KEDA)

    def start_controllers(self):
        """Starts those that scale, with the HPA's every second in place of every fifteen."""
        self._launch(
            "kube-controller-manager",
            kubeconfig=self._config,
            controllers="deployment,replicaset,horizontalpodautoscaling",
            secure_port=0,
            leader_elect="false",
            kube_api_qps=200,
            horizontal_pod_autoscaler_sync_period="1s",
            horizontal_pod_autoscaler_cpu_initialization_period="0s",
            horizontal_pod_autoscaler_initial_readiness_delay="0s",
        )

    def kubectl(self, *arguments, stdin=None):
        """Returns its output. An error or a warning raises AssertionError."""
        own = f"--kubeconfig={self._config}", f"--cache-dir={self._folder / 'cache'}"
        return run("kubectl", *own, "--warnings-as-errors", *arguments, stdin=stdin)

    def apply(self, items, *options):
        text = items if isinstance(items, str) else yaml.safe_dump_all(items)
        return self.kubectl("apply", "--validate=strict", *options, "-f", "-", stdin=text)

    def get(self, kind):
        items = json.loads(self.kubectl("get", kind, "-o", "json"))["items"]
        return {item["metadata"]["name"]: item for item in items}

    def _launch(self, name, **flags):
        command = [tool(name), *(f"--{k.replace('_', '-')}={v}" for k, v in flags.items())]
        log = self._folder / f"{name}.log"
        self._processes[log] = self.enter_context(background(command, log, env={}))

    def _is_ready(self):
        for log, process in self._processes.items():
            assert process.poll() is None, log.read_text()[-2000:]
        try:
            return self.kubectl("get", "--raw=/readyz")
        except AssertionError:
            return False


def _free_ports(count):
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in held]
