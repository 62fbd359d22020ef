"""Renders the overlays, and reads them."""

import functools
import json
import os
import re

import yaml

from cluster.tools import ROOT, run

K8S = ROOT / "deploy" / "k8s"
OVERLAYS = sorted(path.name for path in (K8S / "overlays").iterdir())
NAME = "app.kubernetes.io/name"
_UNITS = {"": 1, "m": 1e-3, "Mi": 2**20, "Gi": 2**30}


@functools.cache
def render(overlay):
    return run("kustomize", "build", K8S / "overlays" / overlay)


def render_for_ipv6(overlay, folder):
    """Adds the `ipv6` component to an overlay, in an empty folder."""
    kustomization = {
        "resources": [os.path.relpath(K8S / "overlays" / overlay, folder)],
        "components": [os.path.relpath(K8S / "ipv6", folder)],
    }
    (folder / "kustomization.yaml").write_text(json.dumps(kustomization))
    return run("kustomize", "build", folder)


def objects(overlay, kind):
    """Returns new copies of an overlay's objects of one kind, by name."""
    documents = yaml.load_all(render(overlay), yaml.CSafeLoader)
    return {item["metadata"]["name"]: item for item in documents if item["kind"] == kind}


def pod_of(deployment):
    return deployment["spec"]["template"]["spec"]


def labels_of(deployment):
    return deployment["spec"]["template"]["metadata"]["labels"]


def container_of(deployment):
    (container,) = pod_of(deployment)["containers"]
    return container


def values_of(deployment):
    """Returns the variables that do not come from a Secret."""
    return {v["name"]: v["value"] for v in container_of(deployment)["env"] if "value" in v}


def quantity(text):
    """Returns cores or bytes."""
    number, unit = re.fullmatch(r"(\d+)(\D*)", str(text)).groups()
    return int(number) * _UNITS[unit]


def selects(selector, labels):
    rules = selector.get("matchExpressions", [])
    assert all(rule["operator"] == "In" for rule in rules)
    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        labels.get(rule["key"]) in rule["values"] for rule in rules
    )
