"""QEMU's command line, with KVM only where it really works."""

import os
import subprocess
from pathlib import Path

from . import host
from .paths import cached

CPUS = 2
SPARE_DRIVE = "spare.img"
_HEADLESS = ["-nodefaults", "-display", "none", "-no-reboot", "-smp", str(CPUS)]
_ACCELERATORS = {
    "kvm": ["-accel", "kvm", "-cpu", "host"],
    # Emulating vector instructions is slower than going without them.
    "tcg": ["-accel", "tcg,thread=multi", "-cpu", "Nehalem"],
}


def _program() -> list[str]:
    """Debian 13's. With Debian 12's, a guest whose kernel patches its own code can hang or crash."""
    root = cached("qemu-trixie", _unpack) / "usr"
    libraries = root / "lib/x86_64-linux-gnu"
    return [
        f"{libraries}/ld-linux-x86-64.so.2", "--library-path", str(libraries),
        f"{root}/bin/qemu-system-x86_64", "-L", f"{root}/share/qemu", "-L", f"{root}/share/seabios",
    ]


def _unpack(directory: Path) -> None:
    host.announce("fetching QEMU")
    archive = directory / "qemu.tar"
    host.run("mmdebstrap", "--variant=extract", "--include=qemu-system-x86", "trixie", archive)
    host.run("tar", "-C", directory, "-xf", archive, "./usr")
    archive.unlink()


def accelerator(kernel: Path) -> str:
    """Either "kvm" or "tcg". Under some hypervisors /dev/kvm opens, and then guests hang."""
    if not os.access("/dev/kvm", os.R_OK | os.W_OK):
        return "tcg"

    def record_verdict(directory: Path) -> None:
        (directory / "verdict").write_text("kvm" if _boots_with_kvm(kernel) else "tcg")

    return (cached(f"accelerator-{os.uname().release}", record_verdict) / "verdict").read_text()


def _boots_with_kvm(kernel: Path) -> bool:
    # With no disk, a kernel that runs gets as far as looking for its root, and QEMU exits.
    probe = [*_program(), *_HEADLESS, *_ACCELERATORS["kvm"],
             "-m", "256", "-serial", "stdio", "-kernel", str(kernel)]
    try:
        return "Unable to mount root" in host.run(*probe, "-append", "console=ttyS0 panic=-1", timeout=8)
    except (RuntimeError, subprocess.TimeoutExpired):
        return False


def command(image: Path, directory: Path, memory_mib: int, ssh_port: int) -> list[str]:
    """Boots `image` from a throwaway overlay in `directory`. The guest can dial nothing."""
    overlay = directory / "disk.qcow2"
    host.run("qemu-img", "create", "-f", "qcow2", "-F", "raw", "-b", image / "disk.img", overlay)
    host.run("truncate", "--size=4G", directory / SPARE_DRIVE)
    return [
        *_program(), *_HEADLESS,
        *_ACCELERATORS[accelerator(image / "vmlinuz")],
        "-m", str(memory_mib),
        "-kernel", str(image / "vmlinuz"),
        "-initrd", str(image / "initrd.img"),
        "-append", "root=/dev/vda rw rootfstype=ext4 fsck.mode=skip console=ttyS0 loglevel=3 panic=-1 "
                   "net.ifnames=0 mitigations=off init_on_alloc=0 audit=0 apparmor=0",
        "-serial", f"file:{directory / 'console.log'}",
        "-drive", f"file={overlay},if=virtio,cache=unsafe",
        "-drive", f"file={directory / SPARE_DRIVE},format=raw,if=virtio,cache=unsafe",
        "-device", "virtio-rng-pci",
        "-netdev", f"user,id=lan,restrict=on,hostfwd=tcp:127.0.0.1:{ssh_port}-:22",
        "-device", "virtio-net-pci,netdev=lan,romfile=",
    ]
