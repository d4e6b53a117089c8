"""Random clusters, in which what `plimsoll drain --dry-run` says is held against what then happens.

Several run side by side on one control plane. Each has its own namespace, nodes and zone label, and its pods
select its nodes.
"""

import random
import subprocess
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack, suppress

from .paper import HOSTNAME, REQUIRED, UNREADY, PaperNodes, budget, node_terms, pod_term, workload
from .specs import Json
from .waiting import wait_for

FLAGS = ["--force", "--ignore-daemonsets", "--delete-emptydir-data"]
KINDS = {"ReplicaSet": 11, "Deployment": 1, "StatefulSet": 5, "Pod": 1, "Job": 1, "DaemonSet": 1}
TOLERATIONS = [{"key": "team", "value": "x"}, {"key": "team", "value": "y", "effect": "NoSchedule"},
               {"key": "team", "operator": "Exists"}, {"operator": "Exists"}]
# Longer than the drain's longest pause between two tries.
QUIET_SECONDS = 6


class RandomCluster:
    def __init__(self, paper: PaperNodes, seed: int) -> None:
        self._paper = paper
        self._dice = dice = random.Random(seed)
        self.name = paper.add_namespace(f"random-{seed}")
        self._zone = f"zone-of-{self.name}"
        self._nodes = [f"{self.name}-{index}" for index in range(dice.randint(3, 6))]
        self._zones = "abc"[:dice.randint(2, 3)]
        self._apps = [f"app{index}" for index in range(dice.randint(4, 8))]
        self._largest_cpu = dice.choice([800, 1600, 2400])
        self._has_priorities = self._chance(0.25)
        self.drained: list[str] = []
        self._before: list[Json] = []
        self._plan: dict[str, Json] = {}
        for index, node in enumerate(self._nodes):
            self._add_node(node, self._zones[index % len(self._zones)])
        for app in self._apps:
            self._add_workload(app)

    def foretell(self) -> None:
        self._before = self._paper.pods(self.name)
        hosts = [each["spec"]["nodeName"] for each in self._before if "nodeName" in each["spec"]]
        self.drained = sorted(set(self._dice.choices(sorted(hosts) or self._nodes, k=1 + self._chance(0.15))))
        self._plan = self._paper.dry_run(*self.drained, *FLAGS)
        assert len(self._plan) == sum(map(hosts.count, self.drained)), f"{self.name}: {self._plan}"

    def verdicts(self) -> list[Json]:
        """For each pod: what was said, and whether it came true."""
        now = self._paper.pods(self.name)
        old = {each["metadata"]["uid"] for each in self._before}
        remaining = {each["metadata"]["uid"] for each in now}
        # A ReplicaSet's new pods are alike, so each of them may bear out any one prediction.
        new = Counter((_lineage(each), "nodeName" in each["spec"]) for each in now
                      if each["metadata"]["uid"] not in old)
        verdicts = []
        for pod in self._before:
            if not (said := self._plan.get(f"{self.name}/{pod['metadata']['name']}")):
                continue
            outcome, lineage = said["outcome"], _lineage(pod)
            has_successor = new[lineage, True] + new[lineage, False] > 0
            if pod["metadata"]["uid"] in remaining:
                true = outcome in ("blocked", "stays")
            elif outcome == "pending" and not has_successor:
                # A StatefulSet that waits for an earlier pod has not even made it.
                true = lineage == pod["metadata"]["name"]
            elif outcome in ("rescheduled", "pending"):
                true = new[lineage, outcome == "rescheduled"] > 0
                new[lineage, outcome == "rescheduled"] -= 1
            else:
                true = outcome == "lost" and not has_successor
            verdicts.append({"pod": said["pod"], "said": outcome, "wrong": outcome != "unknown" and not true,
                             "codes": sorted({each["code"] for each in said["reasons"]})})
        return verdicts

    def agrees(self) -> bool:
        return not any(each["wrong"] for each in self.verdicts())

    def _chance(self, share: float) -> bool:
        return self._dice.random() < share

    def _add_node(self, name: str, zone: str) -> None:
        dice = self._dice
        size = {"cpu": dice.choice([2, 4, 4, 8]), "memory": f"{dice.choice([4, 8, 8, 16])}Gi",
                "pods": dice.choice([5, 110, 110, 110]), "example.com/gpu": dice.choice([0, 1, 2])}
        labels = {"cluster": self.name, "disk": dice.choice(["ssd", "hdd"]), "age": str(dice.randint(1, 4))}
        labels |= {self._zone: zone} if self._chance(0.95) else {}
        effect = dice.choice(["NoSchedule", "NoExecute", "PreferNoSchedule"])
        taint = {"key": "team", "value": dice.choice("xy"), "effect": effect}
        self._paper.add_node(name, size, labels, taints=[taint] if self._chance(0.25) else [],
                             unschedulable=self._chance(0.05))

    def _placement(self, app: str) -> Json:
        dice, chance = self._dice, self._chance
        affinity: Json = {}
        spec: Json = {"nodeSelector": {"cluster": self.name}, "affinity": affinity}
        if chance(0.1):
            spec["nodeSelector"]["disk"] = "ssd"
        if chance(0.15):
            tests = [(self._zone, "In", "a", "c"), ("disk", "NotIn", "hdd"),
                     ("age", "Gt", "1"), ("age", "Lt", "4")]
            affinity["nodeAffinity"] = {REQUIRED: node_terms(*dice.choice(tests))}
        if chance(0.3):
            target = app if chance(0.6) else dice.choice(self._apps)
            term = pod_term(target, self._zone if chance(0.3) else HOSTNAME)
            affinity["podAntiAffinity"] = {REQUIRED: [term]}
        if chance(0.07):
            term = pod_term(dice.choice(self._apps), dice.choice([self._zone, HOSTNAME]))
            affinity["podAffinity"] = {REQUIRED: [term]}
        if chance(0.15):
            spec["topologySpreadConstraints"] = [pod_term(app, dice.choice([self._zone, HOSTNAME])) | {
                "maxSkew": dice.choice([1, 1, 2]), "whenUnsatisfiable": "DoNotSchedule",
                "nodeTaintsPolicy": dice.choice(["Ignore", "Honor"]), "minDomains": dice.choice([1, 1, 3])}]
        if chance(0.3):
            spec["tolerations"] = [dice.choice(TOLERATIONS)]
        if self._has_priorities and chance(0.4):
            spec["priorityClassName"] = dice.choice(["high", "patient"])
        return spec

    def _add_workload(self, app: str) -> None:
        dice, chance, paper = self._dice, self._chance, self._paper
        [kind] = dice.choices(list(KINDS), list(KINDS.values()))
        replicas = dice.randint(1, 4)
        cpu = dice.randrange(100, self._largest_cpu, 100)
        sizes = f"cpu={cpu}m,memory={dice.randrange(128, 3072, 128)}Mi"
        requests, limits = dice.choice([("", ""), ("", sizes), (sizes, ""), (sizes, ""), (sizes, "")])
        limits += ",example.com/gpu=1" if chance(0.07) else ""
        made = workload(kind, app, replicas, requests, limits, {UNREADY: ""} if chance(0.06) else {},
                        **self._placement(app))
        spec = made["spec"] if kind == "Pod" else made["spec"]["template"]["spec"]
        if chance(0.08):
            spec["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 8080}]
        if chance(0.1):
            spec["initContainers"] = [spec["containers"][0] | {"name": "init", "ports": []}
                                      | ({"restartPolicy": "Always"} if chance(0.5) else {})]
        if chance(0.1):
            spec["volumes"] = [{"name": "scratch", "emptyDir": {}}]
        if kind == "Job":
            made["spec"]["backoffLimit"] = 0
        if kind == "StatefulSet":
            made["spec"]["podManagementPolicy"] = dice.choice(["Parallel", "OrderedReady"])
            if chance(0.6):
                made["spec"]["volumeClaimTemplates"] = [claim_template("data")]
                key, values = (HOSTNAME, self._nodes) if chance(0.5) else (self._zone, list(self._zones))
                for index in range(replicas):
                    paper.add_volume(self.name, f"data-{app}-{index}", key, dice.choice(values))
        paper.api.create(made, self.name)
        for name in [app, f"{app}-again"][:chance(0.35) * (1 + chance(0.05))]:
            choices: list[Json] = [{"minAvailable": dice.randint(0, replicas)}, {"minAvailable": "50%"},
                                   {"maxUnavailable": dice.choice([0, 1, 1, 1, 2])}]
            limit = dice.choice(choices)
            policy = dice.choice(["IfHealthyBudget", "AlwaysAllow"])
            paper.api.create(budget(name, app, unhealthyPodEvictionPolicy=policy, **limit), self.name)


def claim_template(name: str) -> Json:
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return {"metadata": {"name": name}, "spec": spec}


def _lineage(pod: Json) -> str:
    """What a pod has in common with its successor."""
    labels = pod["metadata"]["labels"]
    return str(labels.get("statefulset.kubernetes.io/pod-name", labels["app"]))


def try_drains(paper: PaperNodes, seeds: Iterable[int]) -> dict[str, list[Json]]:
    """The verdicts, by cluster."""
    for name, policy in (("high", "PreemptLowerPriority"), ("patient", "Never")):
        paper.api.ensure({"kind": "PriorityClass", "metadata": {"name": name}, "value": 100,
                          "preemptionPolicy": policy})
    clusters = [RandomCluster(paper, seed) for seed in seeds]
    paper.settle(quiet=2)
    for cluster in clusters:
        cluster.foretell()
    with ExitStack() as drains:
        for cluster in clusters:
            command = paper.command("drain", *cluster.drained, *FLAGS)
            drain = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            drains.callback(drains.enter_context(drain).terminate)
        paper.settle(QUIET_SECONDS)
        # The scheduler backs off for up to 10 s, and a busy machine adds to that.
        with suppress(TimeoutError):
            wait_for("late events", lambda: all(map(RandomCluster.agrees, clusters)), timeout=15)
    return {cluster.name: cluster.verdicts() for cluster in clusters}
