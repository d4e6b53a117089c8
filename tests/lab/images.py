"""Guest disks, built from Debian's packages and cached by the hash of their recipe."""

import hashlib
import shutil
from dataclasses import dataclass
from pathlib import Path

from . import host, releases
from .paths import LAB, cached

COMMON_PACKAGES = (
    "systemd systemd-sysv dbus kmod linux-image-cloud-amd64 initramfs-tools openssh-server iproute2 "
    "procps mount containerd runc containernetworking-plugins iptables bpftool"
)

# Nothing in a guest is hot-plugged, logged in to or maintained, and each unit costs boot time.
MASKED_UNITS = (
    "systemd-udevd.service systemd-udevd-control.socket systemd-udevd-kernel.socket "
    "systemd-udev-trigger.service systemd-logind.service getty.target serial-getty@ttyS0.service "
    "timers.target e2scrub_reap.service"
)


@dataclass(frozen=True)
class Recipe:
    kind: str
    suite: str
    packages: str = ""
    disabled_units: str = ""
    kubernetes: str = ""


RECIPES = {
    "cluster": Recipe("cluster", "trixie", "crun earlyoom etcd-server", "earlyoom etcd", releases.VERSION),
    "runtime": Recipe("runtime", "bookworm"),
}


def image(kind: str) -> Path:
    """A directory with disk.img, vmlinuz, initrd.img, root's ssh key and, for a cluster, etcd."""
    recipe = RECIPES[kind]
    return cached(f"{kind}-{_fingerprint(recipe)}", lambda directory: _build(recipe, directory))


def _overlays(recipe: Recipe) -> list[Path]:
    return [LAB / "rootfs" / "common", LAB / "rootfs" / recipe.kind]


def _fingerprint(recipe: Recipe) -> str:
    digest = hashlib.sha256(repr(recipe).encode())
    overlaid = sorted(path for overlay in _overlays(recipe) for path in overlay.rglob("*") if path.is_file())
    for path in [LAB / "images.py", LAB / "make-disk", *overlaid]:
        digest.update(bytes(path.relative_to(LAB)) + path.read_bytes())
    return digest.hexdigest()[:12]


def _build(recipe: Recipe, directory: Path) -> None:
    host.announce(f"building the {recipe.kind} guest from Debian {recipe.suite} (once)")
    archive = directory / "rootfs.tar"
    generated = directory / "generated"
    _bootstrap(recipe, archive)
    _generate_files(recipe, generated, directory / "key")
    host.run("fakeroot", LAB / "make-disk", archive, directory, *_overlays(recipe), generated)
    archive.unlink()
    shutil.rmtree(generated)


def _bootstrap(recipe: Recipe, archive: Path) -> None:
    initramfs = '"$1/etc/initramfs-tools/conf.d"'
    hooks = [
        f"--essential-hook=mkdir -p {initramfs} && echo MODULES=list >{initramfs}/lab",
        '--essential-hook=mkdir -p "$1/usr/share/initramfs-tools/modules.d" && printf "%s\\n" '
        'virtio_pci virtio_blk ext4 >"$1/usr/share/initramfs-tools/modules.d/lab"',
        f'--customize-hook=chroot "$1" systemctl mask {MASKED_UNITS}',
    ]
    if recipe.disabled_units:
        hooks.append(f'--customize-hook=chroot "$1" systemctl disable {recipe.disabled_units}')
    packages = ",".join(f"{COMMON_PACKAGES} {recipe.packages}".split())
    host.run("mmdebstrap", "--variant=apt", f"--include={packages}", *hooks, recipe.suite, archive)


def _generate_files(recipe: Recipe, root: Path, key: Path) -> None:
    def place(path: str) -> Path:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        return root / path

    host.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "plimsoll-lab", "-f", key)
    shutil.copy(key.with_suffix(".pub"), place("root/.ssh/authorized_keys"))
    place("etc/systemd/system/multi-user.target.wants/lab-network.service").symlink_to(
        "../lab-network.service"
    )
    if recipe.kubernetes:
        shutil.copy(releases.kubernetes_program("kubelet"), place("usr/local/bin/kubelet"))
