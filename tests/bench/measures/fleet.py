"""The aggregator's CPU, memory and answers, with thousands of simulated daemons on loopback."""

import asyncio
import datetime
import multiprocessing
import os
import random
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import grpc
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from lab import Aggregator, Json, host
from lab.protocol import message_type
from lab.simulated import CHANNEL_OPTIONS, CONNECT, NODE, channel_credentials, usage

from ..machines import Machine
from ..measure import Measure, Row, having, spread
from ..rig import Desk

CONTAINERS_ON_A_NODE = 30
INTERVAL = 60
# The aggregator saves every history once in five minutes, from its sixth on.
WARM_UP, MEASURED = 300, 300
PAGES = ["/", "/?sort=risk&q=app&page=9", "/nodes", "/timeline"]


def certifier(state: Path) -> Callable[[str], str]:
    """Like `Aggregator.certify`, without a process for each node."""
    authority = x509.load_pem_x509_certificate((state / "ca.crt").read_bytes())
    signer: Any = serialization.load_pem_private_key((state / "ca.key").read_bytes(), None)
    pem = serialization.Encoding.PEM
    key: Any = ec.generate_private_key(ec.SECP256R1())
    key_text = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    now, day = datetime.datetime.utcnow(), datetime.timedelta(days=1)

    def certify(node: str) -> str:
        subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"system:node:{node}")])
        draft = x509.CertificateBuilder(
            authority.subject, subject, key.public_key(), x509.random_serial_number(), now - day, now + day)
        return str(draft.sign(signer, hashes.SHA256()).public_bytes(pem) + key_text, "ascii")

    return certify


class Crowd:
    """Each daemon has a connection of its own, and reports once in each interval."""

    def __init__(self, aggregator: Aggregator, nodes: int, replicas: int, dice: random.Random) -> None:
        self.nodes = nodes
        self.workloads = max(nodes * CONTAINERS_ON_A_NODE // replicas, 1)
        self._address, self._state = aggregator.address, aggregator.state
        self._dice = dice

    def run(self) -> None:
        """For a process of its own, which is killed: gRPC's Python side hangs when so many channels close."""
        async def run_all() -> None:
            certify = certifier(self._state)
            try:
                await asyncio.gather(*(self._run_daemon(index, certify) for index in range(self.nodes)))
            except Exception:
                traceback.print_exc()
                os._exit(1)

        host.allow_most_files()
        asyncio.run(run_all())

    def _pod(self, number: int) -> Json:
        workload = number % self.workloads
        return usage(
            f"service-{workload}-7d9f8b6c5d-{number:x}", f"Deployment/service-{workload}",
            namespace=f"team-{workload % 500}", uid=f"{self._dice.getrandbits(144):036x}",
            cpu=self._dice.uniform(0.01, 1), memory_mib=self._dice.uniform(50, 900),
            requests=(500, 512), limits=(2000, 1024),
        )

    async def _run_daemon(self, index: int, certify: Callable[[str], str]) -> None:
        # Making connections is slow on this side, so it is spread over three intervals.
        await asyncio.sleep(3 * INTERVAL * index / self.nodes)
        upstream, name = message_type("Upstream"), f"node-{index}"
        pods = [self._pod(index * CONTAINERS_ON_A_NODE + i) for i in range(CONTAINERS_ON_A_NODE)]
        message = upstream(summary={"run": 1, "node": NODE, "pods": pods})
        credentials = channel_credentials(self._state / "ca.crt", certify(name))
        channel = grpc.aio.secure_channel(self._address, credentials, CHANNEL_OPTIONS)
        connect = channel.stream_stream(CONNECT, None, message_type("Downstream").FromString)
        call = connect(wait_for_ready=True)
        await call.write(upstream(hello={"node": name}).SerializeToString())
        await call.read()
        while True:
            message.summary.sequence += 1
            message.summary.unix_seconds = int(time.time())
            began = time.monotonic()
            await call.write(message.SerializeToString())
            assert (await call.read()).stored.summary == message.summary.sequence
            await asyncio.sleep(began + INTERVAL - time.monotonic())


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def answers_ms(aggregator: Aggregator) -> dict[str, list[float]]:
    def timed(ask: Callable[[], object]) -> float:
        began = time.monotonic()
        ask()
        return 1000 * (time.monotonic() - began)

    def fetch(path: str) -> None:
        status, _ = aggregator.page(path)
        assert status == 200, f"{path} answered {status}"

    times = {path: [timed(lambda: fetch(path)) for _ in range(5)] for path in PAGES}
    return times | {"plimsoll report": [timed(lambda: aggregator.output("report")) for _ in range(5)]}


def run(desk: Desk, nodes: int, replicas: int) -> None:
    aggregator = desk.enter_context(Aggregator())
    aggregator.start()
    crowd = Crowd(aggregator, desk.scaled(nodes), replicas, desk.random)
    daemons = multiprocessing.get_context("spawn").Process(target=crowd.run)
    daemons.start()
    desk.callback(daemons.kill)
    time.sleep(desk.scaled(WARM_UP, at_least=3 * INTERVAL + 10))
    began, cpu_before = time.monotonic(), cpu_seconds(aggregator.pid)
    time.sleep(desk.scaled(MEASURED, at_least=INTERVAL))
    cores = (cpu_seconds(aggregator.pid) - cpu_before) / (time.monotonic() - began)
    assert daemons.is_alive(), "a simulated daemon has failed; see above"
    containers = int(aggregator.metric("plimsoll_aggregator_running_containers"))
    assert containers == crowd.nodes * CONTAINERS_ON_A_NODE, f"only {containers} containers are reported"
    desk.record(
        daemons=int(aggregator.metric("plimsoll_aggregator_connected_nodes")),
        containers=containers,
        workloads=int(aggregator.metric("plimsoll_aggregator_histories")),
        cores=cores,
        answers_ms=answers_ms(aggregator),
        peak_mib=aggregator.memory_mib("VmHWM"),
    )


def rows(runs: list[Json]) -> Iterator[Row]:
    for run in runs:
        yield Row(
            f"The aggregator with {run['daemons']:,} daemons, and {run['containers']:,} containers of "
            f"{run['workloads']:,} workloads",
            f"{run['cores']:.1%} of a core; at most {run['peak_mib']:.0f} MiB RSS",
            "≤ 1 core, ≤ 1 GiB",
            run["cores"] <= 1 and run["peak_mib"] <= 1024,
        )
        answers: dict[str, list[float]] = run["answers_ms"]
        times = ", ".join(f"`{name}` {spread(each)}" for name, each in answers.items())
        slowest = max(max(each) for each in answers.values())
        yield Row("Its pages and report", times, "≤ 300 ms", slowest <= 300)
    for few, many in zip(having(runs, part="500"), having(runs, part="5000")):
        growth = {key: many[key] / few[key] for key in ("daemons", "cores", "peak_mib")}
        yield Row(
            f"Its growth with {growth['daemons']:.0f}× the daemons",
            f"CPU {growth['cores']:.1f}×, memory {growth['peak_mib']:.1f}×",
            "no worse than linear",
            max(growth["cores"], growth["peak_mib"]) <= growth["daemons"],
        )


MEASURE = Measure("fleet", Machine.HOST, {
    "500": lambda desk: run(desk, 500, replicas=5),
    "5000": lambda desk: run(desk, 5000, replicas=5),
    "5000-unreplicated": lambda desk: run(desk, 5000, replicas=1),
}, rows)
