"""The rendered overlays agree with themselves, with the settings and with the images."""

import itertools
import os
import pkgutil
import re
from importlib.metadata import version
from unittest import mock
from urllib.parse import urlsplit

import pytest

from cluster.manifests import (
    K8S,
    OVERLAYS,
    container_of,
    labels_of,
    objects,
    pod_of,
    quantity,
    selects,
    values_of,
)
from cluster.pods import IMAGES, image_of
from cluster.tools import ROOT
from qassay_discovery.service import CONJECTURE_SECONDS
from qassay_server.hosting.services import SERVICES

each_overlay = pytest.mark.parametrize("overlay", OVERLAYS)
SETTINGS = {name: row.settings for name, row in SERVICES.items()}
SETTINGS["gateway"] = "qassay_gateway.settings:GatewaySettings"
SECRET_VARIABLES = {"QASSAY_SERVICE_TOKEN", "QSOLVE_IBM_TOKEN", "QSOLVE_IBM_INSTANCE"}
SERVER_MIB = 1024
# The slots of the jobs that each service scales for.
JOB_SLOTS = {
    "discovery": "evaluation_slots",
    "lint": "lint_slots",
    "runner": "workflow_slots",
    "trainability": "job_slots",
}


def service_of(deployment):
    verb, service = container_of(deployment)["args"]
    assert verb == "serve"
    return service


def settings_of(deployment):
    """Returns what the service itself would read, on the cores that its limit gives it."""
    kind = pkgutil.resolve_name(SETTINGS[service_of(deployment)])
    cores = quantity(container_of(deployment)["resources"]["limits"].get("cpu", 1))
    with (
        mock.patch.dict(os.environ, values_of(deployment), clear=True),
        mock.patch("os.sched_getaffinity", return_value=range(cores)),
    ):
        return kind.load()


def addresses_of(deployment):
    values = values_of(deployment)
    return [values[name].split(":") for name in values if name.endswith("_ADDRESS")]


def rules(overlay, deployment, direction):
    policies = (policy["spec"] for policy in objects(overlay, "NetworkPolicy").values())
    applying = (p for p in policies if selects(p["podSelector"], labels_of(deployment)))
    return [rule for policy in applying for rule in policy.get(direction, [])]


def allows(found, port, labels, namespace="qassay"):
    """Returns whether any of some rules is for a port and a peer."""

    def is_peer(peer):
        own = {"matchLabels": {"kubernetes.io/metadata.name": "qassay"}}
        place = {"kubernetes.io/metadata.name": namespace}
        return (
            "ipBlock" not in peer
            and selects(peer.get("namespaceSelector", own), place)
            and selects(peer.get("podSelector", {}), labels)
        )

    def has_peer(rule):
        peers = rule.get("from", rule.get("to"))
        return not peers or any(map(is_peer, peers))

    return any(port in [p["port"] for p in rule["ports"]] and has_peer(rule) for rule in found)


def selected(overlay, selector):
    deployments = objects(overlay, "Deployment")
    return [name for name, found in deployments.items() if selects(selector, labels_of(found))]


def test_the_overlays_use_every_component():
    listed = (K8S / "overlays" / "full" / "kustomization.yaml").read_text()
    assert all(f"components/{path.name}\n" in listed for path in (K8S / "components").iterdir())


@each_overlay
def test_every_variable_is_a_setting_or_a_reference_to_a_secret(overlay):
    assert not objects(overlay, "Secret")
    for deployment in objects(overlay, "Deployment").values():
        settings, values = settings_of(deployment), values_of(deployment)
        assert {f"QASSAY_{name.upper()}" for name in settings.model_fields_set} == values.keys()
        others = {variable["name"] for variable in container_of(deployment)["env"]} - values.keys()
        assert others <= SECRET_VARIABLES
        has_ibm = deployment["metadata"]["name"] == "runner-qpu"
        assert ("QSOLVE_IBM_TOKEN" in others) == ("QASSAY_ALLOW_IBM" in values) == has_ibm


@each_overlay
def test_every_address_names_a_pool_and_the_gateway_knows_all(overlay):
    deployments, services = objects(overlay, "Deployment"), objects(overlay, "Service")
    for deployment in deployments.values():
        for variable, value in values_of(deployment).items():
            if not variable.endswith("_ADDRESS"):
                continue
            host, port = value.split(":")
            assert variable == f"QASSAY_{host.removesuffix('-cpu').upper()}_ADDRESS".replace(
                "-", "_"
            )
            service = services[host]["spec"]
            assert service["clusterIP"] == "None"
            assert selected(overlay, {"matchLabels": service["selector"]}) == [host]
            assert settings_of(deployments[host]).grpc_port == int(port)
            assert service_of(deployments[host]) == host.partition("-")[0]
    known = {host for host, _ in addresses_of(deployments["gateway"])}
    assert known == deployments.keys() - {"gateway"}


@each_overlay
def test_the_policies_allow_those_calls_and_no_others(overlay):
    closed = objects(overlay, "NetworkPolicy")["deny-all"]["spec"]
    assert closed == {"podSelector": {}, "policyTypes": ["Ingress", "Egress"]}
    deployments = objects(overlay, "Deployment")
    into = {name: rules(overlay, found, "ingress") for name, found in deployments.items()}
    out = {name: rules(overlay, found, "egress") for name, found in deployments.items()}
    for caller, callee, port in itertools.product(deployments, deployments, (9770, 9771, 9464)):
        is_needed = [callee, str(port)] in addresses_of(deployments[caller])
        is_front_door = (callee, port) == ("gateway", 9770)
        assert allows(out[caller], port, labels_of(deployments[callee])) == is_needed
        can_enter = allows(into[callee], port, labels_of(deployments[caller]))
        assert can_enter == (is_needed or is_front_door)
    for name, deployment in deployments.items():
        looks_up = bool(addresses_of(deployment)) or name == "runner-qpu"
        assert allows(out[name], 53, {"k8s-app": "kube-dns"}, "kube-system") == looks_up
        assert bool(out[name]) == looks_up
        leaves = any("ipBlock" in peer for rule in out[name] for peer in rule["to"])
        assert leaves == (name == "runner-qpu")
        assert allows(into[name], 9742, {}, "elsewhere") == (name == "gateway")
        notes = deployment["spec"]["template"]["metadata"]["annotations"]
        port = settings_of(deployment).metrics_port
        is_scraped = notes.get("prometheus.io/port") == str(port)
        assert allows(into[name], port, {}, "monitoring") == is_scraped == (overlay != "trial")


def longest_seconds(service, own, runner):
    script = runner.script_wait_seconds + runner.script_seconds
    candidate = runner.script_wait_seconds + runner.candidate_seconds
    if service == "discovery":
        return max(2 * candidate + max(own.audit_seconds, own.score_seconds), CONJECTURE_SECONDS)
    if service == "lint":
        circuit = script + own.lint_read_seconds + own.lint_max_budget_seconds
        return max(circuit, own.lint_workflow_seconds)
    if service == "runner":
        longest = max(own.workflow_seconds, own.validation_seconds, own.execute_seconds)
        return own.script_seconds + longest
    return max(own.job_seconds, script + own.inspect_seconds)


@each_overlay
def test_grace_covers_the_longest_job(overlay):
    deployments = objects(overlay, "Deployment")
    settings = {name: settings_of(deployment) for name, deployment in deployments.items()}
    for name, deployment in deployments.items():
        grace, service = settings[name].grace_seconds, service_of(deployment)
        pause = container_of(deployment).get("lifecycle", {}).get("preStop", {}).get("sleep", {})
        assert pod_of(deployment)["terminationGracePeriodSeconds"] > grace + pause.get("seconds", 0)
        assert grace <= settings["gateway"].grace_seconds
        if service != "gateway":
            assert grace > longest_seconds(service, settings[name], settings["runner-cpu"])


@each_overlay
def test_a_draining_job_always_has_a_runner(overlay):
    deployments, scaled = objects(overlay, "Deployment"), objects(overlay, "ScaledObject")
    budgets = objects(overlay, "PodDisruptionBudget")
    for name, deployment in deployments.items():
        assert selected(overlay, budgets[name]["spec"]["selector"]) == [name]
        assert budgets[name]["spec"]["maxUnavailable"] == 1
        assert deployment["spec"]["strategy"]["rollingUpdate"]["maxUnavailable"] == 0
    if overlay != "trial":
        assert scaled["runner-cpu"]["spec"]["minReplicaCount"] >= 2


def most_mib(name, own):
    """Returns the memory and the disk that a pool's slots can hold at once."""
    if name == "discovery":
        slots = own.evaluation_slots + own.audit_slots + own.conjecture_slots
        return slots * own.scorer_memory_mib + own.evaluation_slots * 1024, 0
    if name == "lint":
        return 2 * own.lint_slots * own.lint_workflow_memory_mb, own.lint_slots * 32
    if name.startswith("trainability"):
        return own.job_slots * own.job_threads * own.job_memory_mib, 0
    # A validation has a judge, and its run a driver and two sandboxes.
    memory = own.workflow_slots * 2 * (own.workflow_memory_mib + own.executor_memory_mib)
    disk = own.workflow_slots * 2 * (own.workflow_disk_mib + own.script_disk_mib + 2 * 32)
    if name == "runner-cpu":
        counted = {"workflow", "script", "job_script", "parse", "execute", "candidate"}
        assert SERVICES["runner"].lanes.keys() == counted
        scripts = 2 * own.script_slots + own.parse_slots + own.execute_slots
        memory += scripts * own.script_memory_mib
        memory += own.candidate_slots * own.candidate_memory_mib
        disk += (scripts + own.candidate_slots) * (own.script_disk_mib + 32)
    return memory, disk


@each_overlay
def test_resources_hold_every_slot_at_its_limit(overlay):
    for name, deployment in objects(overlay, "Deployment").items():
        limits = container_of(deployment)["resources"]["limits"]
        scratch = {v["name"]: v for v in pod_of(deployment)["volumes"] if "emptyDir" in v}
        sizes = {key: quantity(volume["emptyDir"]["sizeLimit"]) for key, volume in scratch.items()}
        assert quantity(limits["ephemeral-storage"]) > sum(sizes.values())
        tolerated = [rule["key"] for rule in pod_of(deployment).get("tolerations", [])]
        assert name.endswith("-gpu") == ("nvidia.com/gpu" in limits) == bool(tolerated)
        if name == "gateway":
            continue
        settings = settings_of(deployment)
        memory, disk = most_mib(name, settings)
        assert quantity(limits["memory"]) >> 20 >= memory + SERVER_MIB
        assert sizes["tmp"] >> 20 >= disk
        assert getattr(settings, JOB_SLOTS[service_of(deployment)]) <= quantity(limits["cpu"])


@each_overlay
def test_pods_get_nothing_that_they_do_not_need(overlay):
    accounts = objects(overlay, "ServiceAccount")
    for deployment in objects(overlay, "Deployment").values():
        pod, container = pod_of(deployment), container_of(deployment)
        assert pod["serviceAccountName"] in accounts
        assert pod["automountServiceAccountToken"] is pod["enableServiceLinks"] is False
        assert container["securityContext"]["readOnlyRootFilesystem"] is True
        cache = image_of(container)[1]["NUMBA_CACHE_DIR"]
        has_cache = any(cache.startswith(m["mountPath"]) for m in container["volumeMounts"])
        assert has_cache == (service_of(deployment) in ("discovery", "trainability"))


@each_overlay
def test_probes_spare_a_pod_that_is_warming_or_busy(overlay):
    for deployment in objects(overlay, "Deployment").values():
        container, port = container_of(deployment), settings_of(deployment).health_port
        for kind, seconds in (("startup", 600), ("liveness", 120), ("readiness", 10)):
            probe = container[f"{kind}Probe"]
            assert probe["grpc"] == {"port": port}
            assert probe["periodSeconds"] * probe["failureThreshold"] >= seconds


@each_overlay
def test_each_scaler_sums_its_own_pools_demand_over_all_gateways(overlay):
    deployments, scaled = objects(overlay, "Deployment"), objects(overlay, "ScaledObject")
    for name, deployment in deployments.items():
        assert ("replicas" in deployment["spec"]) != (name in scaled)
    gateway = deployments["gateway"]
    for name, scaler in scaled.items():
        spec, is_gpu = scaler["spec"], name.endswith("-gpu")
        assert spec["scaleTargetRef"] == {"name": name}
        assert (spec["minReplicaCount"] == 0) == is_gpu
        assert [t["type"] for t in spec["triggers"]] == ["metrics-api", *["cpu"] * (not is_gpu)]
        trigger = spec["triggers"][0]["metadata"]
        assert trigger["aggregateFromKubeServiceEndpoints"] == "true"
        assert (trigger["aggregationType"], trigger["valueLocation"]) == ("sum", f"{name}.demand")
        slots = getattr(settings_of(deployments[name]), JOB_SLOTS[service_of(deployments[name])])
        assert int(trigger["targetValue"]) == slots
        url = urlsplit(trigger["url"])
        host, namespace, _ = url.hostname.split(".")
        service = objects(overlay, "Service")[host]
        assert service["metadata"]["namespace"] == namespace
        assert selected(overlay, {"matchLabels": service["spec"]["selector"]}) == ["gateway"]
        assert url.port == service["spec"]["ports"][0]["port"] == settings_of(gateway).metrics_port
        assert allows(rules(overlay, gateway, "ingress"), url.port, {}, "keda")


def test_every_image_is_one_that_the_dockerfiles_build_at_this_version():
    recipes = "".join(path.read_text() for path in IMAGES.glob("*.Dockerfile"))
    for deployment in objects("full", "Deployment").values():
        image = container_of(deployment)["image"]
        assert f"-t {image} " in recipes and image.endswith(f":{version('qassay')}")


def test_the_gpu_build_of_aer_is_of_the_locked_release():
    (pinned,) = re.findall(r"qiskit-aer-gpu==(\d+\.\d+)", (IMAGES / "aer-gpu.txt").read_text())
    assert f'name = "qiskit-aer"\nversion = "{pinned}.' in (ROOT / "uv.lock").read_text()
