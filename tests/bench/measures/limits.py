"""Files and requests just under and over each stated limit, given to programs under a cap on memory."""

import gzip
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from operator import itemgetter
from pathlib import Path

from grpc import RpcError, secure_channel

from lab import Aggregator, Json, host, web
from lab.paths import built
from lab.simulated import CHANNEL_OPTIONS, channel_credentials

from ..cost import cost_of
from ..machines import Machine
from ..measure import Measure, Row, duration, having
from ..rig import Desk

MIB = 1 << 20
CAP = ["timeout", "60", "prlimit", f"--as={1024 * MIB}"]
KUBELET = "kind: KubeletConfiguration\nx:"
HEADER = "timestamp,cpu_cores,memory_bytes,note\n"


def doubling(levels: int) -> str:
    return "\n- &a0 []" + "".join(f"\n- &a{n + 1} [*a{n}, *a{n}]" for n in range(levels))


def yaml_cases() -> Iterator[tuple[str, bool, str]]:
    for within, more in ((True, 0), (False, 1)):
        yield "one long line", within, " " + "a" * (4 * MIB - len(KUBELET) - 1 + more)
        yield "brackets", within, " " + "[" * (64 + more) + "]" * (64 + more)
        yield "a long list", within, "\n- 1" * (249_995 + more)
        yield "a long list in brackets", within, " [" + ",".join("1" * (249_995 + more)) + "]"
        yield "many keys", within, "".join(f"\n k{n}: 1" for n in range(124_997 + more))
        yield "many anchors", within, "".join(f"\n- &a{n} 1" for n in range(124_997 + more))
        yield "aliases that double", within, doubling(14 if within else 60)
    for unit in ("[", "{", "- ", "? ", "a: ", "&a ", "!t ", "'' ", "[a ", "[- ", "\n---"):
        yield f"4 MiB of {unit!r}", False, "\n " + unit * ((4 * MIB - 40) // len(unit))
    for unit in ("[", "{", "[a: "):
        yield f"a run of {unit!r} that is short of the count", False, " " + unit * 249_000


def trace_cases() -> Iterator[tuple[str, bool, str]]:
    for within, more in ((True, 0), (False, 1)):
        yield "one long line", within, "1,1,1," + "a" * (65_530 + more)
        yield "many rows", within, "1,1,1\n" * (9_999_999 + more)


def attempt(desk: Desk, name: str, within: bool, *command: host.Argument) -> None:
    began = time.monotonic()
    cost = cost_of(*CAP, *command)
    desk.record(name=name, within=within, right=cost.code == (0 if within else 2), said=cost.stderr[:1],
                wall_ms=1000 * (time.monotonic() - began), cpu_ms=1000 * cost.cpu_seconds, mib=cost.peak_mib)


def yaml(desk: Desk) -> None:
    file = Path(desk.enter_context(tempfile.TemporaryDirectory())) / "file"
    for name, within, text in yaml_cases():
        file.write_text(KUBELET + text)
        attempt(desk, name, within, built("bin/plimsolld"), "--check-config", "--kubelet-config", file)


def csv(desk: Desk) -> None:
    file = Path(desk.enter_context(tempfile.TemporaryDirectory())) / "file"
    for name, within, text in trace_cases():
        file.write_bytes(gzip.compress((HEADER + text).encode(), 1))
        attempt(desk, name, within, built("bin/plimsoll"), "recommend", file)


def status_of(port: int, request: bytes) -> bytes:
    """Empty if the server hangs up first."""
    with socket.create_connection(("127.0.0.1", port), timeout=60) as client, suppress(ConnectionError):
        client.sendall(request)
        return client.recv(12)[9:]
    return b""


class Capped(Aggregator):
    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk = desk
        desk.enter_context(self)
        self.start()
        host.run("prlimit", f"--pid={self.pid}", f"--data={1024 * MIB}")
        self._before = self.memory_mib("VmHWM")

    def record(self, name: str, within: bool, taken: bool, began: float) -> None:
        self._desk.record(name=name, within=within, right=taken == within,
                          wall_ms=1000 * (time.monotonic() - began),
                          mib=self.memory_mib("VmHWM") - self._before)


def http(desk: Desk) -> None:
    aggregator = Capped(desk)
    for port, path in ((aggregator.metrics_port, b"/metrics"), (aggregator.dashboard_port, b"/style.css")):
        get, post = (b"%s %s HTTP/1.1\r\n" % (method, path) for method in (b"GET", b"POST"))
        for name, within, request in (
            ("many headers", True, get + b"a: b\r\n" * 5400 + b"\r\n"),
            ("many ranges", True, get + b"Range: bytes=" + b"0-," * 2700 + b"0-\r\n\r\n"),
            ("many headers", False, get + b"a: b\r\n" * 5500 + b"\r\n"),
            ("one long line", False, b"G" * 200 * MIB),
            ("a body", False, post + b"Transfer-Encoding: chunked\r\n\r\nfffffff\r\n" + bytes(200 * MIB)),
        ):
            began = time.monotonic()
            aggregator.record(name, within, status_of(port, request) == b"200", began)
        began = time.monotonic()
        answered = all(status_of(port, get + b"\r\n") == b"200" for _ in range(300))
        aggregator.record("a flood", False, answered, began)
        time.sleep(1)
        with ExitStack() as slow:
            for _ in range(90):
                slow.enter_context(socket.create_connection(("127.0.0.1", port))).sendall(get)
            began = time.monotonic()
            aggregator.record("behind stalled clients", True, web.get(port, path.decode())[0] == 200, began)


def grpc(desk: Desk) -> None:
    aggregator = Capped(desk)
    credentials = channel_credentials(aggregator.authority)
    channel = desk.enter_context(secure_channel(aggregator.address, credentials, CHANNEL_OPTIONS))
    ask = channel.unary_unary("/plimsoll.v1.Operations/GetFleetStatus")
    proof = [("authorization", f"Bearer {aggregator.token()}")]
    # Fields that it does not know: numbers, and groups within groups.
    for name, within, request in (
        ("groups", True, b"\x7b" * 100 + b"\x7c" * 100),
        ("groups", False, b"\x7b" * 101 + b"\x7c" * 101),
        ("many fields", True, b"\x78\x01" * 2 * MIB),
        ("many fields", False, b"\x78\x01" * (2 * MIB + 1)),
        ("a stranger's huge message", False, b"\x78\x01" * 100 * MIB),
    ):
        began, taken = time.monotonic(), False
        with suppress(RpcError):
            taken = bool(ask(request, timeout=60, metadata=[] if "stranger" in name else proof))
        aggregator.record(name, within, taken, began)


def rows(runs: list[Json]) -> Iterator[Row]:
    for part in MEASURE.parts:
        for within in (True, False):
            if not (cases := having(runs, part=part, within=within)):
                continue
            right, slowest = len(having(cases, right=True)), max(cases, key=itemgetter("wall_ms"))
            cpu = f" (CPU {duration(slowest['cpu_ms'])})" if "cpu_ms" in slowest else ""
            yield Row(
                f"{part.upper().replace('GRPC', 'gRPC')} {'within' if within else 'past'} its limits",
                f"{right} of {len(cases)} {'taken' if within else 'refused'}; at most "
                f"{duration(slowest['wall_ms'])}{cpu}, and {max(case['mib'] for case in cases):.0f} MiB",
                "all", right == len(cases))


MEASURE = Measure("limits", Machine.HOST, {run.__name__: run for run in (yaml, csv, http, grpc)}, rows)
