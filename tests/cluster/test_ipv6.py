"""The `ipv6` component, on top of each overlay."""

import ipaddress
import urllib.request

import pytest
import yaml

from cluster.manifests import K8S, OVERLAYS, objects, render_for_ipv6, values_of
from support.servers import start_server


def adapted(overlay, folder, kind):
    documents = yaml.load_all(render_for_ipv6(overlay, folder), yaml.CSafeLoader)
    return {item["metadata"]["name"]: item for item in documents if item["kind"] == kind}


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_every_pod_listens_on_ipv6_and_keda_is_given_no_pods_address(overlay, tmp_path):
    """KEDA 2.20's metrics_api_scaler.go would make it `http://fd00::1:9464/demand`."""
    usual = objects(overlay, "Deployment")
    for name, deployment in adapted(overlay, tmp_path, "Deployment").items():
        assert values_of(deployment) == values_of(usual[name]) | {"QASSAY_HOST": "::"}
    usual = objects(overlay, "ScaledObject")
    for name, scaler in adapted(overlay, tmp_path, "ScaledObject").items():
        demand, *others = scaler["spec"]["triggers"]
        replaced, *usual_others = usual[name]["spec"]["triggers"]
        assert (demand["type"], others) == ("prometheus", usual_others)
        given = demand["metadata"]
        assert given.keys() == {"serverAddress", "query", "threshold", "ignoreNullValues"}
        assert given["threshold"] == replaced["metadata"]["targetValue"]
        assert given["query"].startswith("sum(") and f'{{pool="{name}"}}' in given["query"]


def test_prometheus_finds_ipv6_pods_and_a_gateway_there_has_a_sleeping_pools_demand():
    (job,) = yaml.safe_load((K8S / "components/monitoring/prometheus.yaml").read_text())[
        "scrape_configs"
    ]
    assert {lookup["type"] for lookup in job["dns_sd_configs"]} == {"A", "AAAA"}
    with start_server("gateway", host="::1", runner_gpu_address="file:/dev/null") as server:
        url = server.metrics_url.replace("localhost", "[::1]")
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as page:
            assert b'qassay_pool_demand{pool="runner-gpu"} 0.0' in page.read()


def test_nat64_leads_to_no_address_that_ipv4_is_kept_from(tmp_path):
    (rule,) = adapted("full", tmp_path, "NetworkPolicy")["runner-qpu"]["spec"]["egress"]
    blocks = {peer["ipBlock"]["cidr"]: peer["ipBlock"].get("except") for peer in rule["to"]}
    prefix = ipaddress.ip_network("64:ff9b::/96")
    assert blocks[str(prefix)] == [
        f"{prefix[int(network.network_address)]}/{96 + network.prefixlen}"
        for network in map(ipaddress.ip_network, blocks["0.0.0.0/0"])
    ]
