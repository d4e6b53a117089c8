"""Small disks, in two ways: ballast on the root filesystem, or a filesystem on the spare drive."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import host, load
from .cluster import ClusterNode
from .guest import Guest
from .node import Node
from .paths import cached
from .qemu import SPARE_DRIVE
from .runtime import KUBELET_ROOT, POD_LOGS
from .specs import MIB

BALLAST = "/ballast"
POD_DISK = "/mnt/pods"
FILES_IN_DIRECTORY = 1000


def free_mib(guest: Guest, path: str = "/") -> int:
    blocks, size = map(int, guest.run(f"stat --file-system --format '%a %S' {path}").split())
    return blocks * size // MIB


def free_inodes(guest: Guest, path: str = "/") -> int:
    return int(guest.run(f"stat --file-system --format %d {path}"))


@contextmanager
def ballast(guest: Guest, leave_mib: int, path: str = BALLAST) -> Iterator[None]:
    """Leaves `leave_mib` free on the filesystem of `path`."""
    guest.run(f"fallocate -l {free_mib(guest, str(Path(path).parent)) - leave_mib}MiB {path}")
    try:
        yield
    finally:
        guest.run(f"rm {path}")


def filesystem(mib: int, inodes: int, files: int = 0) -> Path:
    """An ext4 image with no blocks reserved for root. Its directory "many" holds `files` empty files."""
    def make(directory: Path) -> None:
        image = directory / "ext4"
        layout = ["-t", "ext4", "-b", "4096", "-m", "0", "-N", str(inodes)]
        host.run("/usr/sbin/mke2fs", "-q", *layout, image, f"{mib}M")
        script = ["mkdir many"]
        for index in range(files):
            if index % FILES_IN_DIRECTORY == 0:
                script += ["cd /many", f"mkdir {index}", f"cd {index}"]
            script.append(f"write /dev/null {index}")
        host.run("/usr/sbin/debugfs", "-w", "-f", "-", image, stdin="\n".join([*script, ""]).encode())

    return cached(f"ext4-{mib}-{inodes}-{files}", make) / "ext4"


def mount_spare(node: Node, image: Path, path: str) -> None:
    """Mounts a copy of `image`. The guests have no mkfs, so the host writes the drive."""
    drive = node.directory / SPARE_DRIVE
    host.run("fallocate", "--punch-hole", "--length", drive.stat().st_size, drive)
    host.run("dd", f"if={image}", f"of={drive}", "bs=1M", "conv=notrunc,sparse")
    node.guest.run(f"blockdev --flushbufs /dev/vdb && mkdir -p {path} && mount /dev/vdb {path}")


def move_pods_to(node: Node, image: Path) -> None:
    """For the rest of the guest's life, images, layers, logs and volumes are on a copy of `image`."""
    guest = node.guest
    if guest.succeeds(f"mountpoint {POD_DISK}"):
        return
    services = "containerd kubelet" if isinstance(node, ClusterNode) else "containerd"
    node.clear()
    guest.run(f"systemctl stop {services}")
    mount_spare(node, image, POD_DISK)
    for directory in ("/var/lib/containerd", KUBELET_ROOT, POD_LOGS):
        home = f"{POD_DISK}/{Path(directory).name}"
        guest.run(f"mkdir -p {home} {directory} && mount --bind {home} {directory}")
    guest.run(f"systemctl start {services}")
    node.wait_runtime()
    node.import_image(load.image_archive())
