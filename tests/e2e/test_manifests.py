"""What can be checked of the chart with no cluster."""

import json
import re

import pytest
import yaml

from lab.installing import shell
from lab.paths import REPOSITORY
from lab.prometheus import prometheus_programs

EVERYTHING = (
    "monitoring.serviceMonitor=true,monitoring.rules=true,monitoring.dashboard=true,bareMetal.enabled=true,"
    "metricsApi.enabled=true,keda.enabled=true"
)


def render(values):
    text = shell(
        f"helm template plimsoll manifests/chart -n elsewhere --kube-version 1.34.0 --set '{values}'"
    )
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(text) if each}


def test_the_plain_manifests_are_the_charts_and_hold_no_crd():
    assert shell("packaging/manifests") == (REPOSITORY / "manifests/plimsoll.yaml").read_text()
    kinds = {each["kind"] for each in yaml.safe_load_all(shell("kubectl kustomize manifests"))}
    assert {"Namespace", "DaemonSet", "Deployment", "NetworkPolicy"} <= kinds
    assert "CustomResourceDefinition" not in kinds
    chart = yaml.safe_load((REPOSITORY / "manifests/chart/Chart.yaml").read_text())
    assert chart["appVersion"] == shell("build/bin/plimsoll --version").strip()


def test_options_render_the_same_each_time_and_name_real_metrics():
    objects = render(EVERYTHING)
    assert objects == render(EVERYTHING)
    assert {each["metadata"].get("namespace") for each in objects.values()} == {"elsewhere", None}
    assert "SUCCESS" in shell(
        f"{prometheus_programs()}/promtool check rules manifests/chart/files/alerts.yaml"
    )
    dashboard = json.loads(objects["ConfigMap", "plimsoll"]["data"]["plimsoll.json"])
    used = set(re.findall(r"plimsoll_(\w+)", json.dumps([dashboard, objects["PrometheusRule", "plimsoll"]])))
    assert used and used <= set(re.findall(r"`(\w+)", (REPOSITORY / "docs/metrics.md").read_text()))


@pytest.mark.parametrize("values", ["dryrun=true", "dryRun=maybe", "daemon.config.dry-run=false"])
def test_a_misspelt_value_is_refused(values):
    with pytest.raises(RuntimeError, match="schema"):
        render(values)


def test_each_commented_setting_of_the_package_is_valid(tmp_path):
    for program, name in [("plimsolld", "config.yaml"), ("plimsoll-aggregator", "aggregator.yaml")]:
        text = (REPOSITORY / "packaging/etc" / name).read_text()
        for variant in (text, re.sub(r"(?m)^#(?!kubeconfig)(?=[a-z]|  [a-z])", "", text)):
            (tmp_path / name).write_text(variant)
            assert "valid" in shell(f"build/bin/{program} --config {tmp_path / name} --check-config")
