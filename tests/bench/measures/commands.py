"""Each command and page, natively, at the usual size and ten times that."""

import http.client
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from statistics import median

import grpc
import yaml

from lab import Aggregator, Json, host, wait_for
from lab.adapters import Scaler, connect_unverified
from lab.paths import built
from lab.simulated import SimulatedDaemon, live_pod, usage

from ..fake_cluster import CONTAINERS, REPLICAS, FakeCluster, made_up_vpa
from ..machines import Machine
from ..measure import Measure, Row, duration, having
from ..rig import Desk
from .fleet import CONTAINERS_ON_A_NODE, certifier

SIZES = (1, 10)
RUNS = 11
WEBHOOK_PATH = "/size"
TITLES = {
    "node": "110 and 1,100 pods",
    "files": "8,640 and 86,400 rows; 50 and 500 VPAs",
    "fleet": "500 and 5,000 nodes; 15,000 and 150,000 workloads",
    "vpas": "750 and 7,500 VPAs",
}


def cpu_seconds(pid: int) -> float:
    """From the clock that clock_getcpuclockid names, which is far finer than /proc's."""
    return time.clock_gettime(~pid << 3 | 2)


class Stopwatch:
    """CPU time is the client's and the server's together. A page's client is not counted."""

    def __init__(self, desk: Desk, size: int, server: int | None) -> None:
        self._desk, self._size, self._server = desk, size, server

    def command(self, name: str, *arguments: host.Argument) -> None:
        def run() -> float:
            words = [str(word) for word in (built("bin/plimsoll"), *arguments)]
            with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
                _, status, used = os.wait4(process.pid, 0)
                assert status == 0, process.communicate()[1]
            return float(used.ru_utime + used.ru_stime)

        self._time(name, run)

    def page(self, port: int, path: str, token: str = "") -> None:
        def fetch() -> float:
            headers = {"Authorization": f"Bearer {token}", "Accept-Encoding": "gzip, deflate, br"}
            with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
                connection.request("GET", path, headers=headers)
                reply = connection.getresponse()
                assert reply.status == 200 and reply.read(), f"{path} answered {reply.status}"
            return 0

        self._time(path.split("?namespace")[0], fetch)

    def call(self, name: str, once: Callable[[], object]) -> None:
        def run() -> float:
            assert once(), f"{name} gave no answer"
            return 0

        self._time(name, run)

    def _served(self) -> float:
        return cpu_seconds(self._server) if self._server else 0

    def _time(self, name: str, once: Callable[[], float]) -> None:
        wall: list[float] = []
        cpu: list[float] = []
        while len(wall) < 3 or (len(wall) < RUNS and sum(wall) < 5):
            began, served = time.monotonic(), self._served()
            cpu.append(once() + self._served() - served)
            wall.append(time.monotonic() - began)
        self._desk.record(name=name, size=self._size, wall_ms=1000 * median(wall), cpu_ms=1000 * median(cpu))


def start_stand_in(desk: Desk, pods: int) -> tuple[Path, int, str]:
    """Returns its socket, its process and a pod that its journal shows as evicted."""
    directory = Path(desk.enter_context(tempfile.TemporaryDirectory()))
    command = host.mortal(built("lab/stand-in"), directory, pods, desk.random.getrandbits(30))
    process = desk.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    desk.callback(process.kill)
    assert process.stdout
    return directory / "socket", process.pid, process.stdout.readline().strip()


def node(desk: Desk) -> None:
    for size in SIZES:
        socket, server, victim = start_stand_in(desk, 110 * size)
        watch = Stopwatch(desk, size, server)
        for line in ("--version", "status", "status -o json", "top --once", "rank", "rank -o json", "resized",
                     "events", "events -o json", "explain POD", "replay", "doctor", "pause",
                     "resize POD --limits cpu=1 --dry-run"):
            watch.command(line, "--socket", socket, *line.replace("POD", victim).split())


def files(desk: Desk) -> None:
    socket, _, pod = start_stand_in(desk, 110)
    trace, vpas = socket.with_name("usage.csv"), socket.with_name("vpas")
    for size in SIZES:
        watch = Stopwatch(desk, size, None)
        times = (time.gmtime(1_767_225_600 + 300 * row) for row in range(8640 * size))
        trace.write_text("timestamp,cpu_cores,memory_bytes\n" + "".join(
            f"{time.strftime('%F %T', each)},{desk.random.lognormvariate(-1, 0.5):.4f},"
            f"{desk.random.randrange(2 ** 28, 2 ** 29)}\n" for each in times))
        for flags in ("", " --steady", " --estimator vpa", " --estimator p95"):
            watch.command(f"recommend{flags}", "recommend", *flags.split(), trace)
        items = [made_up_vpa(index) | {"kind": "VerticalPodAutoscaler"} for index in range(50 * size)]
        as_json = json.dumps({"kind": "List", "items": items}, indent=4)
        for form, text in (("JSON", as_json), ("YAML", yaml.safe_dump(json.loads(as_json)))):
            vpas.write_text(text)
            watch.command(f"resize --from-vpa {form}", "--socket", socket, "resize", pod, "--from-vpa", vpas)


def populate(desk: Desk, aggregator: Aggregator, nodes: int) -> None:
    certify = certifier(aggregator.state)

    def report(index: int) -> None:
        name, first = f"node-{index}", index * CONTAINERS_ON_A_NODE
        with SimulatedDaemon(aggregator, name, pem=certify(name)) as daemon:
            daemon.report(*(
                usage(f"service-{each}-0", f"Deployment/service-{each}", namespace=f"team-{each % 500}",
                      cpu=desk.random.uniform(0.01, 1), memory_mib=desk.random.uniform(50, 900),
                      requests=(500, 512), limits=(2000, 1024))
                for each in range(first, first + CONTAINERS_ON_A_NODE)))
            for kind in ("resize", "rescue"):
                daemon.record(kind, f"team-{first % 500}/service-{first}-0", "app: limits.memory 1Gi -> 2Gi")

    with ThreadPoolExecutor(32) as threads:
        list(threads.map(report, range(nodes)))
    everything = f"of {nodes * CONTAINERS_ON_A_NODE} containers"
    wait_for("a survey of them all", lambda: everything in aggregator.cli("report").stderr, interval=2)


def fleet(desk: Desk) -> None:
    for size in SIZES:
        with Aggregator() as aggregator:
            aggregator.start()
            populate(desk, aggregator, 500 * size)
            watch = Stopwatch(desk, size, aggregator.pid)
            access: list[host.Argument] = [
                "--aggregator", aggregator.address, "--aggregator-ca", aggregator.authority,
                "--aggregator-token-file", aggregator.token_file]
            for line in ("status", "events", "explain team-0/service-0-0", "resume", "report",
                         "report --limit 0", "report --limit 0 -o csv", "report --limit 0 -o json"):
                watch.command(line.replace("team-0/service-0-0", "POD"), *access, *line.split())
            for path in ("/", "/?sort=risk&q=app&page=9", "/nodes", "/timeline", "/decision?id=1",
                         "/container?namespace=team-0&workload=Deployment/service-0&container=app"):
                watch.page(aggregator.dashboard_port, path, aggregator.token())
            for path in ("/metrics", "/readyz"):
                watch.page(aggregator.metrics_port, path)


def review(port: int, pod: Json) -> str:
    """The webhook's patch, on a new TLS connection."""
    request = {"uid": "1", "operation": "CREATE", "kind": {"kind": "Pod"}, "object": pod,
               "namespace": pod["metadata"]["namespace"]}
    with closing(connect_unverified(port)) as connection:
        connection.request("POST", WEBHOOK_PATH, json.dumps({"request": request}))
        return str(json.load(connection.getresponse())["response"].get("patch", ""))


def time_keda(watch: Stopwatch, aggregator: Aggregator, port: int, pods: list[Json]) -> None:
    namespace = pods[0]["metadata"]["namespace"]
    with (Scaler(aggregator, port, namespace, "a-workload-0") as scaler,
          SimulatedDaemon(aggregator, pods[0]["spec"]["nodeName"]) as daemon):
        def answers() -> bool:
            daemon.report_live(*(
                live_pod(each["metadata"]["name"], namespace, containers=CONTAINERS, throttled_percent=40)
                for each in pods))
            with suppress(grpc.RpcError):
                return scaler.value(signal="throttling") > 0
            return False

        wait_for("KEDA's value", answers)
        for name in ("GetMetrics", "IsActive", "GetMetricSpec"):
            watch.call(f"KEDA's {name}", lambda: next(scaler.call(name, signal="throttling", activation="5")))


def vpas(desk: Desk) -> None:
    for size in SIZES:
        with FakeCluster(750 * size) as cluster, Aggregator() as aggregator:
            cluster.add_webhook_and_scalers()
            kubeconfig = aggregator.directory / "kubeconfig"
            webhook, keda = host.free_port(), host.free_port()
            kubeconfig.write_text(cluster.kubeconfig())
            aggregator.start(
                "--kubeconfig", kubeconfig, "--vpa-adopt-all", "--ca-config-map", "",
                "--webhook-configuration", "webhook", "--webhook-address", f"127.0.0.1:{webhook}",
                "--keda-address", f"127.0.0.1:{keda}")
            wait_for("the listings", lambda: cluster.watched >= set(cluster.kinds), timeout=600)
            wait_for("the VPAs", lambda: "a-workload-" in aggregator.page("/vpas")[1], timeout=600)
            watch = Stopwatch(desk, size, aggregator.pid)
            watch.page(aggregator.dashboard_port, "/vpas", aggregator.token())
            pods = list(map(cluster.kinds["pods"][1], range(REPLICAS)))
            watch.call("the webhook", lambda: review(webhook, pods[0]))
            time_keda(watch, aggregator, keda, pods)


def rows(runs: list[Json]) -> Iterator[Row]:
    for usual in having(runs, size=1):
        both = having(runs, part=usual["part"], name=usual["name"])
        result = " and ".join(f"{duration(run['wall_ms'])} (CPU {duration(run['cpu_ms'])})" for run in both)
        title = f"`{usual['name']}`, at {TITLES[usual['part']]}"
        if usual["part"] == "node":
            yield Row(title, result, "≤ 50 ms at 110 pods", usual["wall_ms"] <= 50)
        else:
            yield Row(title, result)


MEASURE = Measure("commands", Machine.HOST, {run.__name__: run for run in (node, files, fleet, vpas)}, rows)
