"""What stands in for KEDA, metrics-server and the kubelet. None of those three is run.

- KEDA's operator makes an HPA from a ScaledObject, and itself goes between 0 and 1 replicas.
  Here `autoscaler_of` makes the HPA, which is let down to 0 by the HPAScaleToZero gate. So
  `pollingInterval` and `cooldownPeriod` are not tried.
- KEDA's adapter asks each endpoint of the trigger's Service. Here `Metrics` asks each gateway.
- `Metrics` also reports the CPU time of the replicas' real processes.
- `Metrics.adopt` marks a Pod object as ready for a replica that the test started. The pods that
  the autoscaler adds stay pending, as they would while waiting for a node.
"""

import contextlib
import functools
import json
import operator
import ssl
import threading
import time
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import psutil

from cluster.manifests import NAME
from cluster.tools import make_certificate
from support.servers import wait_until

_EXTERNAL, _RESOURCE = "external.metrics.k8s.io", "metrics.k8s.io"
# In place of 300 s.
STABILIZATION_SECONDS = 3


def autoscaler_of(scaler):
    name, spec = scaler["metadata"]["name"], scaler["spec"]
    return {
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": name},
        "spec": {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment"}
            | spec["scaleTargetRef"],
            "minReplicas": spec["minReplicaCount"],
            "maxReplicas": spec["maxReplicaCount"],
            "metrics": [_metric_of(name, trigger) for trigger in spec["triggers"]],
            "behavior": {"scaleDown": {"stabilizationWindowSeconds": STABILIZATION_SECONDS}},
        },
    }


def _metric_of(name, trigger):
    kind, given = trigger["metricType"], trigger["metadata"]
    if trigger["type"] == "cpu":
        target = {"type": kind, "averageUtilization": int(given["value"])}
        return {"type": "Resource", "resource": {"name": "cpu", "target": target}}
    target = {"type": kind, kind[0].lower() + kind[1:]: given["targetValue"]}
    return {"type": "External", "external": {"metric": {"name": name}, "target": target}}


class Metrics(contextlib.ExitStack):
    """Serves both metrics APIs, behind the API server. Call `start`."""

    def __init__(self, plane, lab, scalers):
        super().__init__()
        self._plane, self._lab, self._scalers = plane, lab, scalers
        self._adopted, self._readings = {}, {}

    def start(self, folder):
        answer = self._answer

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                body = answer(urlsplit(self.path))
                self.send_response(200 if body else 404)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

            def log_message(self, *_):
                pass

        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(*make_certificate(folder, "DNS:localhost"))
        server = self.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever).start()
        self.callback(server.shutdown)
        self._register(server.server_port)

    def adopt(self, name):
        """Pairs each of a Deployment's Pod objects with a running replica."""
        replicas = self._lab.pods[name]

        def listed():
            pods = self._plane.get("pods")
            names = [key for key in pods if pods[key]["metadata"]["labels"][NAME] == name]
            return len(names) == len(replicas) and names

        for pod, replica in zip(wait_until(listed), replicas, strict=True):
            self._readings[pod] = time.monotonic(), _cpu_seconds(replica)
            self._adopted[pod] = replica
            ready = {"type": "Ready", "status": "True", "lastTransitionTime": _now()}
            status = {"phase": "Running", "startTime": _now(), "conditions": [ready]}
            patch = json.dumps({"status": status})
            self._plane.kubectl("patch", "pod", pod, "--subresource=status", "-p", patch)

    def demand(self, name):
        """Returns what a ScaledObject's first trigger asks for."""
        trigger = self._scalers[name]["spec"]["triggers"][0]["metadata"]
        assert trigger["aggregateFromKubeServiceEndpoints"] == "true"
        url, keys = urlsplit(trigger["url"]), trigger["valueLocation"].split(".")
        gateways = self._lab.behind(url.hostname.partition(".")[0])
        pages = [json.loads(gateway.get(url.path, url.port)) for gateway in gateways]
        values = [functools.reduce(operator.getitem, keys, page) for page in pages]
        return {"sum": sum, "max": max, "min": min}[trigger["aggregationType"]](values)

    def _register(self, port):
        spec = {"type": "ExternalName", "externalName": "localhost"}
        items = [
            {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "metrics"}, "spec": spec}
        ]
        for group in (_EXTERNAL, _RESOURCE):
            spec = {
                "group": group,
                "version": "v1beta1",
                "service": {"namespace": "qassay", "name": "metrics", "port": port},
                "insecureSkipTLSVerify": True,
                "groupPriorityMinimum": 100,
                "versionPriority": 100,
            }
            kind = {"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService"}
            items.append(kind | {"metadata": {"name": f"v1beta1.{group}"}, "spec": spec})
        self._plane.apply(items)
        self._plane.kubectl("wait", "--for=condition=Available", "apiservices", "--all")

    def _answer(self, url):
        match url.path.split("/")[1:]:
            case ["apis", group, "v1beta1"]:
                listed = {"name": "pods", "namespaced": True, "kind": "Metric", "verbs": ["get"]}
                found = {"groupVersion": f"{group}/v1beta1", "resources": [listed]}
                return {"kind": "APIResourceList", "apiVersion": "v1", **found}
            case ["apis", group, "v1beta1", "namespaces", "qassay", name] if group == _EXTERNAL:
                kind = "ExternalMetricValueList"
                items = [{"metricName": name, "timestamp": _now(), "value": str(self.demand(name))}]
            case ["apis", group, "v1beta1", "namespaces", "qassay", "pods"]:
                name = parse_qs(url.query)["labelSelector"][0].removeprefix(f"{NAME}=")
                kind = "PodMetricsList"
                items = [self._usage(pod) for pod in list(self._adopted) if pod.startswith(name)]
            case _:
                return None
        return {"kind": kind, "apiVersion": f"{group}/v1beta1", "metadata": {}, "items": items}

    def _usage(self, pod):
        then, before = self._readings[pod]
        now, after = self._readings[pod] = time.monotonic(), _cpu_seconds(self._adopted[pod])
        usage = {"cpu": f"{max(0, round(1000 * (after - before) / (now - then)))}m"}
        return {
            "metadata": {"name": pod, "namespace": "qassay"},
            "timestamp": _now(),
            "window": "1s",
            "containers": [{"name": "server", "usage": usage}],
        }


def _cpu_seconds(replica):
    seconds = 0
    for process in replica.first_process.children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            seconds += sum(process.cpu_times()[:4])  # With the children that it has collected.
    return seconds


def _now():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
