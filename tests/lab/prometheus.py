"""Debian's Prometheus on loopback, with a given past."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from . import host, web
from .paths import cached
from .waiting import wait_for


def _unpack(directory: Path) -> None:
    # Installing it would start a service that listens on every address.
    subprocess.run(["apt-get", "download", "-qq", "prometheus"], cwd=directory, check=True)
    [package] = directory.glob("*.deb")
    host.run("dpkg-deb", "--extract", package, directory)
    package.unlink()


def prometheus_programs() -> Path:
    return cached("prometheus", _unpack) / "usr/bin"


@contextmanager
def prometheus(directory: Path, port: int, open_metrics: str) -> Iterator[None]:
    programs = prometheus_programs()
    past, data, settings = directory / "past.txt", directory / "data", directory / "prometheus.yaml"
    past.write_text(f"{open_metrics}# EOF\n")
    settings.write_text("{}")
    host.run(programs / "promtool", "tsdb", "create-blocks-from", "--max-block-duration=500h",
             "openmetrics", past, data)
    children = host.Children(directory)
    children.start("prometheus", programs / "prometheus", f"--config.file={settings}",
                   f"--storage.tsdb.path={data}", f"--web.listen-address=127.0.0.1:{port}")

    def ready() -> bool:
        children.check("prometheus")
        with suppress(OSError):
            return web.get(port, "/-/ready")[0] == 200
        return False

    try:
        wait_for("Prometheus to be ready", ready, interval=0.1)
        yield
    finally:
        children.stop()
