"""How often a drain's dry run is right, and what it costs in the largest cluster that Kubernetes supports."""

import json
import tempfile
from collections import Counter
from collections.abc import Iterator
from functools import partial

from lab import Json
from lab.lifecycle import control_plane
from lab.paper import HOSTNAME, REQUIRED, PaperNodes, pod_term, workload
from lab.paths import built
from lab.random_drains import try_drains

from ..cost import cost_of
from ..fake_cluster import FakeCluster
from ..machines import Machine
from ..measure import Measure, Row, having
from ..rig import Desk

SIDE_BY_SIDE = 40
REPLICAS = 10
PODS_ON_A_NODE = 30
ZONE = "topology.kubernetes.io/zone"


def agree(desk: Desk) -> None:
    paper = desk.enter_context(PaperNodes(desk.enter_context(control_plane())))
    seeds = desk.random.sample(range(1_000_000), desk.scaled(200))
    for first in range(0, len(seeds), SIDE_BY_SIDE):
        for name, verdicts in try_drains(paper, seeds[first:first + SIDE_BY_SIDE]).items():
            doubts = [each["codes"] for each in verdicts if each["said"] == "unknown"]
            desk.record(cluster=name, said=Counter(each["said"] for each in verdicts), doubts=doubts,
                        wrong=[each for each in verdicts if each["wrong"]])
        paper.clear()


def _node(index: int) -> Json:
    name = f"node-{index}"
    return {"metadata": {"name": name, "labels": {HOSTNAME: name, ZONE: f"zone-{index % 3}"}},
            "status": {"allocatable": {"cpu": "16", "memory": "64Gi", "pods": "110"}}}


def _pod(nodes: int, index: int) -> Json:
    """All share a namespace, and have an anti-affinity and a spread. Each node has room for two more."""
    app = f"app-{index // REPLICAS}"
    spread = pod_term(app, ZONE) | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    pod = workload("Pod", app, 1, "cpu=500m,memory=1Gi", labels={f"label-{n}": app for n in range(5)},
                   nodeName=f"node-{index % nodes}", topologySpreadConstraints=[spread],
                   affinity={"podAntiAffinity": {REQUIRED: [pod_term(app)]}})
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": app, "uid": app, "controller": True}
    pod["metadata"] |= {"name": f"{app}-{index}", "namespace": "all", "uid": str(index),
                        "ownerReferences": [owner]}
    return pod | {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}


def time_large(desk: Desk) -> None:
    nodes = desk.scaled(5000, at_least=100)
    pods = nodes * PODS_ON_A_NODE
    cluster = desk.enter_context(FakeCluster(0))
    cluster.kinds = {"nodes": (nodes, _node), "pods": (pods, partial(_pod, nodes))}
    # Thirty nodes, far enough apart to hold no two replicas of a workload, come close to the limit on pods.
    chosen = [index * (nodes // 30) for index in range(30)]
    for node in chosen:
        own = [_pod(nodes, index) for index in range(node, pods, nodes)]
        cluster.objects[f"node-{node}"] = _node(node)
        cluster.kinds[f"pods?spec.nodeName=node-{node}"] = (len(own), own.__getitem__)
        for pod in own:
            app = pod["metadata"]["labels"]["app"]
            cluster.objects[app] = {"metadata": {"uid": app}}
    kubeconfig = desk.enter_context(tempfile.NamedTemporaryFile("w"))
    print(cluster.kubeconfig(), file=kubeconfig, flush=True)
    for count in (1, len(chosen)):
        names = [f"node-{node}" for node in chosen[:count]]
        cost = cost_of(built("bin/plimsoll"), "drain", *names, "--dry-run", "-ojson",
                       "--kubeconfig", kubeconfig.name)
        assert cost.code == 0, cost.stderr
        said = Counter(each["outcome"] for each in json.loads(cost.stdout)["pods"])
        desk.record(nodes=nodes, pods=pods, drained=count, said=said, seconds=cost.cpu_seconds,
                    mib=cost.peak_mib)


def rows(runs: list[Json]) -> Iterator[Row]:
    if clusters := having(runs, part="agreement"):
        said: Counter[str] = sum((Counter(each["said"]) for each in clusters), Counter())
        wrong = sum(len(each["wrong"]) for each in clusters)
        outcomes = ", ".join(f"{count} {outcome}" for outcome, count in said.most_common())
        yield Row(f"A drain's dry run against the real scheduler, in {len(clusters)} random clusters",
                  f"{wrong} of {said.total()} pods wrong, "
                  f"{said['unknown'] / said.total():.1%} unknown ({outcomes})", "none wrong", wrong == 0)
    for each in having(runs, part="large"):
        said = Counter(each["said"])
        yield Row(f"A dry run for {each['drained']} of {each['nodes']:,} nodes, among {each['pods']:,} pods",
                  f"{each['seconds']:.1f} s of CPU, {each['mib']:.0f} MiB; "
                  f"{said['unknown']} of {said.total()} pods unknown")


MEASURE = Measure("drains", Machine.HOST, {"agreement": agree, "large": time_large}, rows)
