"""A real kube-apiserver admits every overlay under `restricted`, with warnings as errors."""

import pytest

from cluster.manifests import OVERLAYS, container_of, objects, pod_of, render, render_for_ipv6

TRY = "--dry-run=server"


@pytest.fixture(scope="module", autouse=True)
def namespace(plane):
    """Even a dry run needs these to exist."""
    plane.apply(
        [*objects("full", "Namespace").values(), *objects("full", "ServiceAccount").values()]
    )


def as_pod(deployment):
    template = deployment["spec"]["template"]
    metadata = template["metadata"] | {"name": deployment["metadata"]["name"]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_an_overlay_and_its_pods_are_admitted(plane, overlay):
    assert objects(overlay, "Namespace") == objects("full", "Namespace")
    said = plane.apply(render(overlay), TRY)
    assert said.count("(server dry run)") == render(overlay).count("\nkind: ")
    # A Deployment is only warned about. The level is enforced on its pods.
    plane.apply(map(as_pod, objects(overlay, "Deployment").values()), TRY)


def test_the_ipv6_component_is_admitted(plane, tmp_path):
    rendered = render_for_ipv6("full", tmp_path)
    assert plane.apply(rendered, TRY).count("(server dry run)") == rendered.count("\nkind: ")


@pytest.mark.parametrize(
    "spoil",
    [
        lambda it: container_of(it)["securityContext"].pop("capabilities"),
        lambda it: container_of(it)["securityContext"].update(allowPrivilegeEscalation=True),
        lambda it: pod_of(it)["securityContext"].pop("seccompProfile"),
        lambda it: pod_of(it)["securityContext"].update(runAsUser=0),
    ],
    ids=["capabilities", "escalation", "seccomp", "root"],
)
def test_a_pod_that_is_less_than_restricted_is_not(plane, spoil):
    spoil(deployment := objects("full", "Deployment")["runner-cpu"])
    with pytest.raises(AssertionError, match='would violate PodSecurity "restricted'):
        plane.apply([deployment], TRY)
    with pytest.raises(AssertionError, match='forbidden: violates PodSecurity "restricted'):
        plane.apply([as_pod(deployment)], TRY)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [({"minReplicaCount": 99}, "must be less than or equal"), ({"coolDown": 1}, "unknown field")],
)
def test_a_faulty_scaled_object_is_not(plane, change, complaint):
    scaler = objects("full", "ScaledObject")["trainability-gpu"]
    scaler["spec"].update(change)
    with pytest.raises(AssertionError, match=complaint):
        plane.apply([scaler], TRY)


def test_one_overlay_replaces_another_and_applying_again_keeps_the_autoscalers_count(plane):
    for overlay in ("trial", "cpu", "gpu", "full"):
        plane.apply(render(overlay))
    counts = {"lint": 7, "trainability-gpu": 0}
    for name, count in counts.items():
        plane.kubectl("scale", f"deployment/{name}", f"--replicas={count}")
    plane.apply(render("full"))
    assert {name: plane.get("deployments")[name]["spec"]["replicas"] for name in counts} == counts
    plane.kubectl("delete", "deployments,scaledobjects", "--all")
