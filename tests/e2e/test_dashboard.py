"""The dashboard in Chromium, `plimsoll report`, and history from a real Prometheus. Daemons are simulated."""

import csv
import json
import time

import pytest
import yaml

from lab import MIB, host, to_bytes, to_millicores, wait_for, web
from lab.autoscaling import admit, install_crd, start_leading
from lab.browser import chromium
from lab.lifecycle import control_plane
from lab.prometheus import prometheus
from lab.simulated import SimulatedDaemon, usage
from support.paper_cluster import NODE, PaperCluster
from support.policies import hpa

HOUR = 3600
MARKUP = "<img src=x onerror=alert(1)>\"'&amp;</script>"
PAGES = ["/", "/container", "/nodes", "/timeline", "/decision?id=1", "/vpas", "/other"]


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


def sign_in(browser, aggregator):
    browser.get(f"http://anyone:{aggregator.token()}@127.0.0.1:{aggregator.dashboard_port}/")


def texts(browser, selector):
    return [each.text for each in browser.find_elements("css selector", selector)]


def follow(browser, label):
    browser.get(browser.find_element("link text", label).get_attribute("href"))


def report(aggregator, *flags):
    return json.loads(aggregator.output("report", "-o", "json", *flags))


def workloads(aggregator, *flags):
    return [each["workload"] for each in report(aggregator, *flags)["containers"]]


def report_nine_days(daemon):
    size = {"requests": (2000, 2048), "limits": (4000, 4096), "starting": True}
    pods = [usage(f"web-{n}", "Deployment/web", cpu=0.1, memory_mib=200, **size) for n in range(2)]
    for hours_ago in range(9 * 24, 0, -1):
        daemon.report(*pods, at=time.time() - hours_ago * HOUR, wait=False)
    daemon.report(
        *pods,
        usage("new-0", "StatefulSet/new", cpu=0.3, memory_mib=300, requests=(1000, 1024)),
        usage("tight-0", "StatefulSet/tight", memory_mib=128, requests=(100, 128), limits=(100, 128),
              oom_kills=1, short_at_bytes=128 * MIB),
    )


def test_the_report_prices_waste_and_ranks_risk(aggregator):
    aggregator.start("--cpu-price", "0.1", "--memory-price", "0.01")
    assert "no container" in aggregator.output("report")
    with SimulatedDaemon(aggregator, NODE) as daemon:
        report_nine_days(daemon)
        old, new, tight = report(aggregator)["containers"]
        assert old["waste"] == pytest.approx(2 * 730 * (1.9 * 0.1 + 1848 / 1024 * 0.01), abs=0.1)
        assert (old["confidence"], old["flags"]) == ("high", ["cpu-idle", "memory-idle"])
        assert 200 * MIB < old["memory"]["recommendedRequest"] < 250 * MIB
        assert new["cpu"]["estimate"] < 0.4 and new["cpu"]["recommendedRequest"] == 1
        assert "oom-killed" in tight["flags"] and tight["memory"]["recommendedRequest"] > 128 * MIB
        assert workloads(aggregator, "--sort", "risk", "--limit", "1") == ["StatefulSet/tight"]
        assert "first 1 of 3" in aggregator.cli("report", "--limit", "1").stderr
        assert aggregator.output("report").splitlines()[1].split()[:5] == [
            "default", "Deployment/web", "app", "2", "100m/2000m"]

        daemon.report(*(usage(f"p{n}", f"Deployment/w{n}") for n in range(1100)),
                      usage("odd", "Deployment/odd", namespace="=1+1", container='@a,"b"\x1b[2J'))
        rows = list(csv.DictReader(aggregator.output("report", "-o", "csv", "--limit", "0").splitlines()))
        assert len(rows) == 1104 and all(None not in row for row in rows)
        [odd] = [row for row in rows if row["workload"] == "Deployment/odd"]
        assert odd["namespace"] == "'=1+1" and odd["container"].startswith("'@a,\"b\"")
        assert (odd["cpu_request_cores"], odd["memory_used_bytes"]) == ("", str(100 * MIB))
        assert "\x1b" not in odd["container"] + aggregator.output("report", "-n", "=1+1")
        assert "1,101 to 1,104 of 1,104" in aggregator.page("/?page=23")[1]


def test_the_report_says_which_nodes_right_sizing_could_free(aggregator):
    def pods_of(node):
        return [usage(f"web-{node}", "Deployment/web", cpu=0.5, requests=(3000, 1024), starting=True),
                usage(f"agent-{node}", "DaemonSet/agent", requests=(200, 128), starting=True)]

    def report_from_each(**options):
        for name, daemon in daemons.items():
            daemon.report(*pods_of(name), node=state, **options)

    aggregator.start()
    state = {"mode": "active", "capacity": {"cpu_millicores": 4000, "memory_bytes": 8192 * MIB},
             "requested": {"cpu_millicores": 3200, "memory_bytes": 1152 * MIB},
             "used": {"cpu_millicores": 600, "memory_bytes": 200 * MIB}}
    with aggregator:
        daemons = {name: aggregator.enter_context(SimulatedDaemon(aggregator, name)) for name in "abc"}
        for hours_ago in range(9 * 24, 0, -2):
            report_from_each(at=time.time() - hours_ago * HOUR, wait=hours_ago % 24 == 0)
            if hours_ago == 7 * 24:
                assert report(aggregator)["freeableNodes"] == 0, "two days of history lower nothing"
        report_from_each()
        found = report(aggregator)
        assert (found["freeableNodes"], found["freeableNodesNow"]) == (2, 0)
        cpu = found["nodes"][0]["cpu"]
        assert (cpu["allocatable"], cpu["reserved"], cpu["used"]) == (4, 3.2, 0.6)
        assert 0.6 <= cpu["advised"] < 1
        table = aggregator.output("report")
        assert "600m/3200m" in table and "could free 2 of 3 nodes" in table
        rows = csv.DictReader(aggregator.output("report", "--nodes", "-o", "csv").splitlines())
        assert [row["freeable"] for row in rows] == ["false", "true", "true"]
        page = aggregator.page("/nodes")[1]
        assert "2 of 3" in page and page.count("could be freed") == 2


def test_nothing_is_shown_without_a_token_unless_the_operator_says_so(aggregator, tmp_path):
    aggregator.start()
    for token in ("", "wrong"):
        assert {web.get(aggregator.dashboard_port, page, token)[0] for page in PAGES} == {401}
    (tmp_path / "token").write_text("wrong" * 4)
    assert aggregator.cli("report", "--aggregator-token-file", tmp_path / "token").code == 1
    assert [aggregator.page(page)[0] for page in PAGES] == [200, 404, 200, 200, 404, 200, 404]
    assert aggregator.page("/?page=99999999999999&q=%00")[0] == 200
    aggregator.stop()
    aggregator.start("--dashboard-anonymous")
    assert web.get(aggregator.dashboard_port, "/")[0] == 200


def test_a_user_finds_the_waste_and_copies_its_cure(aggregator, browser):
    aggregator.start()
    with SimulatedDaemon(aggregator, NODE) as daemon:
        report_nine_days(daemon)
        sign_in(browser, aggregator)
        assert texts(browser, "td.name > a") == ["Deployment/web", "StatefulSet/new", "StatefulSet/tight"]
        follow(browser, "Most risk")
        assert texts(browser, "td.name > a")[0] == "StatefulSet/tight"

        follow(browser, "Deployment/web")
        for line in ("peak", "request", "limit", "recommended"):
            assert browser.find_elements("css selector", f".chart .{line}")[1].rect["width"] > 300
        burstable, guaranteed = (yaml.safe_load(text)["resources"] for text in texts(browser, "pre"))
        assert 100 <= to_millicores(burstable["requests"]["cpu"]) < 120
        assert 200 * MIB < to_bytes(burstable["requests"]["memory"]) < to_bytes(burstable["limits"]["memory"])
        assert guaranteed["requests"] == guaranteed["limits"] == burstable["limits"]
        clipboard = ["clipboardReadWrite", "clipboardSanitizedWrite"]
        browser.execute_cdp_cmd("Browser.grantPermissions", {"permissions": clipboard})
        browser.find_element("css selector", "button.copy").click()
        wait_for("the copy", lambda: texts(browser, "button.copy")[0] == "Copied", interval=0.05)
        copied = browser.execute_script("return navigator.clipboard.readText()")
        assert yaml.safe_load(copied) == {"resources": burstable}

        follow(browser, "Workloads")
        follow(browser, "StatefulSet/new")
        assert "memory: 1Gi" in texts(browser, "pre")[0]
        follow(browser, "Show what the history suggests so far")
        assert "memory: 1Gi" not in texts(browser, "pre")[0]
    assert browser.get_log("browser") == []


def test_markup_shows_as_text(aggregator, browser):
    aggregator.start("--currency", MARKUP)

    def check(times):
        assert texts(browser, "main")[0].count(MARKUP) >= times
        assert not browser.find_elements("css selector", "img, body script")

    with SimulatedDaemon(aggregator, NODE) as daemon:
        daemon.report(usage("p", f"Deployment/{MARKUP}", namespace=MARKUP, container=MARKUP),
                      node={"mode": MARKUP, "pressure": True})
        victim = {"namespace_name": "shop", "name": MARKUP, "priority": 0}
        daemon.record("evict", f"shop/{MARKUP}", MARKUP, inputs={"pods": [victim], "victims": [0]})
        sign_in(browser, aggregator)
        browser.find_element("name", "q").send_keys(f"{MARKUP}\n")
        wait_for("the search", lambda: "q=" in browser.current_url, interval=0.05)
        assert browser.find_element("name", "q").get_attribute("value") == MARKUP
        check(3)
        for label, times in ((MARKUP, 4), (f"Deployment/{MARKUP}", 3), ("Nodes", 1), (NODE, 2), ("Why?", 3)):
            follow(browser, label)
            check(times)
        assert "chosen" in texts(browser, "td")
    assert browser.get_log("browser") == []


def test_goldilocks_label_holds_and_vpas_say_why_they_rest(aggregator):
    with control_plane() as plane, aggregator:
        install_crd(plane.api)
        cluster = PaperCluster(plane)
        start_leading(aggregator, *admit(aggregator, cluster.api, cluster.authority))
        daemon = aggregator.enter_context(SimulatedDaemon(aggregator, NODE))
        daemon.report(usage("a-0", "StatefulSet/a", namespace=cluster.namespace),
                      usage("b-0", "StatefulSet/b"))
        for value, shown in (("true", "StatefulSet/a"), ("false", "StatefulSet/b")):
            labels = {"goldilocks.fairwinds.com/enabled": value}
            cluster.api.patch("namespaces", "", cluster.namespace, {"metadata": {"labels": labels}})
            wait_for(f"only {shown}", lambda: workloads(aggregator) == [shown], interval=0.1)
        assert len(workloads(aggregator, "-A")) == 2 and "label hides 1" in aggregator.page("/")[1]

        for name, adopted in (("dormant", False), ("scaled", True)):
            cluster.deploy(name)
            cluster.vpa(name, "Initial", adopted=adopted).recommend(cpu="300m")
        cluster.create(hpa("scaled", "cpu", {"type": "Utilization", "averageUtilization": 60}))
        wait_for("the HPA's remark", lambda: "LeftToHpa" in aggregator.page("/vpas")[1], interval=0.1)
        dormant = aggregator.page("/vpas?show=dormant")[1]
        assert "NotAdopted" in dormant and "Deployment/scaled" not in dormant


def cadvisor_history(now, lives):
    """`lives` has, by pod: from and until how many days ago, cores and MiB."""
    cpu, memory = [], []
    for name, (start, end, cores, mib) in lives.items():
        labels = f'{{namespace="default",pod="{name}",container="app"}}'
        for second in range(now - start * 24 * HOUR, now - end * 24 * HOUR, 120):
            cpu.append(f"container_cpu_usage_seconds_total{labels} {(second - now + 1e6) * cores} {second}\n")
            memory.append(f"container_memory_working_set_bytes{labels} {mib * MIB} {second}\n")
    return "".join(cpu + memory)


def test_prometheus_gives_confident_advice_on_the_first_day(aggregator, tmp_path):
    port = host.free_port()
    flags = ["--prometheus-url", f"http://127.0.0.1:{port}/"]
    past = cadvisor_history(int(time.time()), {
        "web-7d9f8b6c54-x2k4q": (9, 4, 0.5, 700),
        "web-5c6b7d8f9-qq7zp": (4, 0, 0.2, 300),
        "web-admin-7d9f8b6c54-x2k4q": (2, 0, 8, 9000),
        "db.main-0": (3, 0, 1, 2000),
    })
    aggregator.start(*flags)
    with SimulatedDaemon(aggregator, NODE) as daemon:
        daemon.report(usage("web-1", "Deployment/web", cpu=0.2, memory_mib=300, requests=(4000, 4096)),
                      usage("db.main-0", "StatefulSet/db.main"))
    wait_for("the complaint", lambda: "cannot reach Prometheus" in aggregator.log(), interval=0.1)
    with prometheus(tmp_path, port, past):
        wait_for("the import", lambda: min(row["historyDays"] for row in report(aggregator)["containers"]))
        web_row, db_row = report(aggregator)["containers"]
        assert web_row["confidence"] == "high" and db_row["historyDays"] == pytest.approx(3, abs=0.05)
        assert 0.5 <= web_row["cpu"]["recommendedRequest"] < 0.55
        assert 700 * MIB < web_row["memory"]["recommendedRequest"] < 850 * MIB
        aggregator.stop()
        aggregator.start(*flags)
        wait_for("the repeat", lambda: "imported 0 samples" in aggregator.log(), interval=0.1)
        assert report(aggregator)["containers"][0]["memory"] == web_row["memory"]
