"""promtool accepts the monitoring files, and each alert fires when it should."""

from pathlib import Path

import yaml

from cluster.manifests import K8S, objects
from cluster.tools import run

CASES = Path(__file__).with_name("alert_cases.yaml")


def test_the_rendered_files_are_valid(tmp_path):
    for name, text in objects("full", "ConfigMap")["prometheus"]["data"].items():
        (tmp_path / name).write_text(text)
    run("promtool", "check", "config", tmp_path / "prometheus.yaml")
    run("promtool", "check", "rules", "--lint-fatal", tmp_path / "alerts.yaml")


def test_each_alert_fires_for_its_own_fault_alone():
    (group,) = yaml.safe_load((K8S / "components/monitoring/alerts.yaml").read_text())["groups"]
    assert all(f'"{rule["alert"]}"' in CASES.read_text() for rule in group["rules"])
    run("promtool", "test", "rules", CASES)
