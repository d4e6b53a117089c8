"""metrics.k8s.io and KEDA's external scaler, with the real API server, kubectl and HPA."""

import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from statistics import mean

import grpc
import pytest
import yaml

from lab import MIB, controller, host, load, pod, to_bytes, to_millicores, wait_for
from lab.adapters import API_SERVICE, METRICS, MetricsApi, Scaler, api_service, ask_directly, wait_served
from lab.api import Api, ApiError
from lab.autoscaling import ACCOUNT, NAMESPACE, Vpa, admit, install_crd, start_leading
from lab.control_plane import FRONT_PROXY
from lab.lifecycle import control_plane
from lab.paths import REPOSITORY
from lab.simulated import SimulatedDaemon, live_pod
from support.paper_cluster import NODE, PaperCluster, define, requests_of
from support.policies import hpa

[_, SAMPLE] = yaml.safe_load_all((REPOSITORY / "manifests/examples/scaledobject.yaml").read_text())
TRIGGER = SAMPLE["spec"]["triggers"][0]["metadata"]


@pytest.fixture(scope="module")
def plane():
    with control_plane() as started:
        yield started


def create_sample(api, namespace):
    create = define(api, namespace, "keda.sh", "ScaledObject", "v1alpha1")

    def created():
        with suppress(ApiError):
            create("web", spec=SAMPLE["spec"])
            return True

    wait_for("the ScaledObject's CRD", created)


def listed(api, path):
    return json.loads(api.request("GET", f"{METRICS}/{path}"))["items"]


def top(metrics, arguments):
    """Millicores and bytes, by name."""
    rows = [line.split() for line in metrics.run(f"kubectl top {arguments} --no-headers").splitlines()]
    return {row[0]: (to_millicores(row[1]), to_bytes(row[-1] if "pods" in arguments else row[3]))
            for row in rows if row[:2] != ["No", "resources"]}


def test_the_metrics_api_selects_and_serves_only_those_who_may_read(plane, aggregator):
    cluster = PaperCluster(plane)
    flags = admit(aggregator, plane.api, plane.authority)
    metrics = aggregator.enter_context(MetricsApi(plane, aggregator.directory))
    aggregator.start(*flags, *metrics.flags, "--usage-window", "1m")
    web, db = (cluster.deploy(name)[0]["metadata"]["name"] for name in ("web", "db"))
    plane.api.patch("nodes", "", NODE, {"metadata": {"labels": {"pool": "a"}}})
    with SimulatedDaemon(aggregator, NODE) as daemon, SimulatedDaemon(aggregator, "another") as liar:
        assert daemon.welcome["live_window_milliseconds"] == 60_000
        wait_served(plane.api)
        daemon.report_live(live_pod(web, cluster.namespace, 250, 40), live_pod(db, cluster.namespace, 5, 900))
        liar.report_live(live_pod(web, cluster.namespace, 9000, 9000))
        pods = f"pods -n {cluster.namespace}"
        wait_for("both pods", lambda: len(listed(plane.api, "pods")) == 2)
    assert top(metrics, pods) == {web: (250, 40 * MIB), db: (5, 900 * MIB)}
    assert top(metrics, f"{pods} -l 'app notin (db)'").keys() == top(metrics, f"{pods} {web}").keys() == {web}
    assert top(metrics, f"{pods} --field-selector metadata.name!={web}").keys() == {db}
    assert top(metrics, "nodes -l pool=a") == {NODE: (1000, 1024 * MIB)}
    assert listed(plane.api, "nodes?labelSelector=pool%3Db") == []
    assert "PodMetrics" in metrics.run("kubectl api-resources --api-group metrics.k8s.io")
    for path, code in [("nodes/another", 404), ("pods?labelSelector=a+in", 400), ("pods?watch=true", 405)]:
        with pytest.raises(ApiError, match=f"^{code}"):
            plane.api.request("GET", f"{METRICS}/{path}")

    metrics.run("kubectl create clusterrolebinding viewer --clusterrole view --user viewer")
    assert top(metrics, f"{pods} --as viewer").keys() == {web, db}
    with pytest.raises(RuntimeError, match="Forbidden"):
        top(metrics, f"{pods} --as stranger")
    proxy = plane.proxy_authority.issue("proxy", f"/CN={FRONT_PROXY}")
    for user, code in [("viewer", 200), ("stranger", 403), ("", 401)]:
        assert ask_directly(metrics.port, proxy, user)[0] == code
    assert ask_directly(metrics.port, plane.proxy_authority.issue("other", "/CN=other"), "viewer")[0] == 401
    for identity in (None, plane.authority.issue("user", f"/CN={FRONT_PROXY}")):
        with pytest.raises(OSError):
            ask_directly(metrics.port, identity, "viewer")


def test_the_api_service_exists_only_while_it_works_and_yields_to_another(plane, aggregator):
    api = plane.api
    flags = admit(aggregator, api, plane.authority)
    metrics = aggregator.enter_context(MetricsApi(plane, aggregator.directory))
    collection, _, name = API_SERVICE.rpartition("/")
    theirs = {"metadata": {"name": name}, "spec": {
        "group": "metrics.k8s.io", "version": "v1beta1", "groupPriorityMinimum": 100, "versionPriority": 100,
        "service": {"namespace": "kube-system", "name": "metrics-server"}}}
    uid = json.loads(api.request("POST", collection, theirs))["metadata"]["uid"]
    aggregator.start(*flags, *metrics.flags)
    wait_for("it to yield", lambda: "kube-system/metrics-server" in aggregator.log())
    assert aggregator.metric("plimsoll_aggregator_serving_metrics_api") == 0
    assert aggregator.stop() == 0
    assert api_service(api)["metadata"]["uid"] == uid

    token = api.post("serviceaccounts", NAMESPACE, f"{ACCOUNT}/token", {"spec": {}})["status"]["token"]
    as_aggregator = Api(api.port, plane.authority.certificate, token)

    def is_confined():
        try:
            as_aggregator.request("DELETE", API_SERVICE, {"dryRun": ["All"]})
        except ApiError as error:
            return "only its own APIService" in str(error)

    wait_for("the admission policy", is_confined)
    api.request("DELETE", API_SERVICE)

    aggregator.start(*flags, *metrics.flags)
    wait_served(api)
    assert aggregator.stop() == 0
    assert api_service(api) is None

    aggregator.start(*flags, *metrics.flags)
    wait_served(api)
    aggregator.kill()
    aggregator.start(*flags, *metrics.flags)
    wait_served(api)

    # With nobody left to withdraw it, it goes with the chart's objects.
    aggregator.kill()
    assert api_service(api)
    metrics.remove()


def test_the_scaler_answers_keda_alone_and_pushes(plane, aggregator):
    cluster = PaperCluster(plane)
    create_sample(plane.api, cluster.namespace)
    port = host.free_port()
    aggregator.start(*admit(aggregator, plane.api, plane.authority), "--keda-address", f"127.0.0.1:{port}")
    names = [each["metadata"]["name"] for each in cluster.deploy("web", replicas=2)]
    scaler = aggregator.enter_context(Scaler(aggregator, port, cluster.namespace, "web"))
    daemon = aggregator.enter_context(SimulatedDaemon(aggregator, NODE))

    def settles_at(total, *percents):
        daemon.report_live(*(live_pod(name, cluster.namespace, throttled_percent=percent)
                             for name, percent in zip(names, percents)))
        with suppress(grpc.RpcError):
            return scaler.value(**TRIGGER) == total

    assert scaler.target(**TRIGGER) == next(scaler.call("StreamMetricSpec", **TRIGGER)).targets[0].whole == 20
    # More than a daemon's connection may have.
    streams = [scaler.call("StreamIsActive", **TRIGGER, activation="30") for _ in range(20)]
    wait_for("a quiet workload", lambda: settles_at(3, 1, 2))
    assert not any(next(each).active for each in streams)
    assert next(scaler.call("IsActive", **TRIGGER)).active
    wait_for("a throttled one", lambda: settles_at(130, 60, 70))
    assert all(next(each).active for each in streams)

    with pytest.raises(grpc.RpcError, match="did you mean target"):
        scaler.target(signal="throttling", traget="5")
    for pem, refusal in (("", "UNAVAILABLE"), (aggregator.certify(NODE), "UNAUTHENTICATED")):
        with Scaler(aggregator, port, cluster.namespace, "web", pem) as stranger:
            for call in ("GetMetrics", "StreamIsActive"):
                with pytest.raises(grpc.RpcError, match=refusal):
                    next(stranger.call(call, **TRIGGER))
    assert aggregator.stop() == 0


def measure_with_kubelet(node, metrics, steady, seconds):
    """Our figures and kubelet's, for the same time."""
    guest_is_ahead = float(node.guest.run("date +%s.%N")) - time.time()
    samples, done = [], threading.Event()

    def sample():
        while not done.wait(0.2):
            of_node = top(metrics, "nodes -l kubernetes.io/hostname=node")["node"]
            # A two-second mean is half a second old on average.
            middle = time.time() + guest_is_ahead - 1.5
            [of_pod] = top(metrics, f"pods -n {node.namespace} -l app=steady").values()
            samples.append((middle, of_node, of_pod))

    def ask_kubelet():
        # The summary makes it read the node's counter afresh, but gives the time only to the second.
        summary = node.api.get("nodes", name="node/proxy/stats/summary")
        text = node.api.request("GET", "/api/v1/nodes/node/proxy/metrics/resource")
        [(used, milliseconds)] = re.findall(r"(?m)^node_cpu_usage_seconds_total (\S+) (\d+)", text)
        return summary, float(used), int(milliseconds) / 1000

    with ThreadPoolExecutor(1) as pool, ExitStack() as stack:
        sampler = pool.submit(sample)
        stack.callback(done.set)
        _, used_before, began = ask_kubelet()
        time.sleep(seconds)
        last, used, ended = ask_kubelet()
        time.sleep(2)
    sampler.result()
    [[app]] = [each["containers"] for each in last["pods"] if each["podRef"]["uid"] == steady.uid]
    kubelets = {
        "node CPU": 1000 * (used - used_before) / (ended - began),
        "node memory": last["node"]["memory"]["workingSetBytes"],
        "pod CPU": app["cpu"]["usageNanoCores"] / 1e6,
        "pod memory": app["memory"]["workingSetBytes"],
    }
    # Weighted by time, because a busy guest answers less often.
    moments = (began + (ended - began) * step / 400 for step in range(401))
    nearest = [min(samples, key=lambda each: abs(each[0] - moment)) for moment in moments]
    ours = dict(zip(kubelets, map(mean, zip(*((*of_node, *of_pod) for _, of_node, of_pod in nearest)))))
    host.announce(", ".join(f"{name} {ours[name]:.0f}, kubelet's {kubelets[name]:.0f}" for name in ours))
    return ours, kubelets


@pytest.mark.cluster(extended=True)
def test_top_the_hpa_and_keda_follow_real_load(node, daemon, aggregator):
    api, namespace, port = node.api, node.namespace, host.free_port()
    install_crd(api)
    create_sample(api, namespace)
    flags = [*admit(aggregator, api, node.authority), "--keda-address", f"127.0.0.1:{port}"]
    metrics = aggregator.enter_context(MetricsApi(node, aggregator.directory))
    start_leading(aggregator, *flags, *metrics.flags)
    written = {"cpu": "100m", "memory": "64Mi"}
    steady, web = node.start(
        pod("steady", load.spin(hold=100, autostart=True), limits="cpu=600m"),
        controller("Deployment", pod("web", load.spin(hold=16), "cpu=100m,memory=64Mi", "cpu=150m")),
    )
    daemon.start(*aggregator.reach_from(node))
    wait_served(api)
    scaler = aggregator.enter_context(Scaler(aggregator, port, namespace, "web"))
    pushed = scaler.call("StreamIsActive", **TRIGGER, activation="20")

    def utilisation(cpu, memory):
        return {"maxReplicas": 2, "metrics": [
            hpa("web", name, {"type": "Utilization", "averageUtilization": percent})["spec"]["metrics"][0]
            for name, percent in (("cpu", cpu), ("memory", memory))]}

    def replicas():
        return api.get("deployments", namespace, "web")["spec"]["replicas"]

    def wait_replicas(count):
        wait_for(f"{count} replicas", lambda: replicas() == count, 120)

    autoscaler = hpa("web", "cpu", {})
    autoscaler["spec"] |= utilisation(cpu=50, memory=80)
    node.create(autoscaler)
    vpa = Vpa(api, namespace, "web", "InPlaceOrRecreate")
    vpa.recommend(cpu="140m", memory="128Mi")
    assert "HorizontalPodAutoscaler" in vpa.wait_event("LeftToHpa")
    assert not next(pushed).active and scaler.value(**TRIGGER) < 20
    # The node's own load comes in bursts, and one at the edge of the window counts for only one side.
    for seconds in (20, 40, 80):
        ours, kubelets = measure_with_kubelet(node, metrics, steady, seconds)
        if ours == pytest.approx(kubelets, rel=0.05):
            break
    api.delete("pods", namespace, steady.name)

    web.app.begin()
    assert next(pushed).active
    wait_replicas(2)
    second = node.running("web", other_than=web)
    wait_for("throttling, and the stall that it causes",
             lambda: scaler.value(**TRIGGER) > 60 and scaler.value(signal="cpu-stall") > 30)
    assert scaler.value(signal="memory-stall", target="1") < 5
    assert [requests_of(node.manifest(each)) for each in (web, second)] == [written, written]

    web.app.stop_working()
    wait_replicas(1)
    assert not next(pushed).active

    assert replicas() == 1
    api.patch("horizontalpodautoscalers", namespace, "web", {"spec": utilisation(cpu=50, memory=15)})
    wait_replicas(2)
    pods = [each for each in api.items("pods", namespace) if each["metadata"]["labels"]["app"] == "web"]
    assert pods and all(requests_of(each) == written for each in pods)
    api.delete("horizontalpodautoscalers", namespace)
    assert ours == pytest.approx(kubelets, rel=0.05)
