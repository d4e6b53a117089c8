"""A node whose every part can be broken, and the pods of one round on it."""

from contextlib import suppress
from dataclasses import dataclass

from lab import Aggregator, Credentials, Pod, container, load, pod, pod_of, wait_for
from lab.api_proxy import GUEST_PROXY_PORT, api_proxy
from lab.daemon import STATE
from lab.disks import filesystem, mount_spare
from lab.specs import under_crun

from ..machines import KUBELET_ASIDE, ensure_kubelet
from ..rig import Rig
from ..workloads import rescuable, start_when_admitted, wait_braked

FREEZABLE = "/mnt/freezable"
HEADROOM_MIB = 420
# The leak ends this far past the line, so that the kernel has no cause to act while the daemon is down.
OVERSHOOT_MIB = 100
STUCK_MIB = 150


@dataclass
class Cast:
    leaker: Pod
    burster: Pod


class Stage:
    def __init__(self, rig: Rig) -> None:
        self.rig, self.node, self.guest, self.daemon = rig, rig.cluster, rig.guest, rig.daemon
        self.random = rig.random
        ensure_kubelet(self.node, KUBELET_ASIDE)
        self.kubelet_was_killed = False
        self._make_disks()
        self.bystanders = start_when_admitted(
            self.node,
            pod("resized", load.hold(20), "memory=64Mi", "memory=128Mi"),
            pod("best-effort", load.hold(40)),
            pod("guaranteed", load.hold(40), limits="cpu=500m,memory=96Mi"),
            # It would be the first to go.
            pod("protected", load.hold(150), priority=-100),
        )
        self.proxy = rig.enter_context(api_proxy(self.node))
        self.aggregator = rig.enter_context(Aggregator())
        self.aggregator.start()
        self.line_mib = self.node.available_mib() - HEADROOM_MIB
        self.daemon.start(
            f"--eviction-hard=memory.available<{self.line_mib}Mi",
            "--protect=*/protected",
            "--report-interval=10s",
            *self.aggregator.reach_from(self.node),
            credentials=Credentials.IN_CLUSTER,
            unit=["Restart=always", "RestartSec=1", "StartLimitIntervalSec=0"],
            api_port=GUEST_PROXY_PORT,
        )
        rig.callback(self._strike)
        self._rounds = 0

    def begin_round(self, crun: bool, stuck: bool) -> None:
        """With `stuck`, the leaker has a second container that keeps writing to FREEZABLE."""
        self._rounds += 1
        self.node.wait_schedulable()
        growth = self.node.available_mib() - self.line_mib + OVERSHOOT_MIB - (STUCK_MIB if stuck else 0)
        term = self.random.choice(["exit", "ignore", "linger"])
        containers = [container("app", load.leak(self.random.choice([100, 200]), growth, term=term))]
        if stuck:
            work = load.write(1, 20, "overwrite", block=4096, path="/host/file", hold=STUCK_MIB,
                              autostart=True)
            containers.append(container("stuck", work))
        manifests = [
            pod_of(f"leaker-{self._rounds}", containers, priority=-10, host_path=FREEZABLE if stuck else "",
                   restart=self.random.choice(["Always", "Always", "Never"])),
            rescuable(f"burster-{self._rounds}", load.leak(100, 80), 64),
        ]
        if crun:
            manifests = [under_crun(each) for each in manifests]
        self.cast = Cast(*start_when_admitted(self.node, *manifests))
        wait_braked(self.cast.burster)

    def end_round(self) -> None:
        self.bystanders = [each if each.alive() else self.node.running(each.name) for each in self.bystanders]
        self.node.remove(self.cast.leaker, self.cast.burster)

    def wait_serving(self) -> None:
        """Until everything that a fault may have taken down answers again."""
        wait_for("the API server", self.node.api.ready, timeout=180)
        wait_for("containerd", lambda: self.guest.succeeds("systemctl is-active containerd"))
        self.node.wait_runtime()
        if self.kubelet_was_killed:
            self.node.wait_kubelet()
        wait_for("the daemon", lambda: self.daemon.cli("status").code == 0, interval=0.5)

    def _make_disks(self) -> None:
        image = filesystem(32, 1024)
        mount_spare(self.node, image, STATE)
        self.guest.feed("cat >/var/freezable.img", image.read_bytes())
        self.guest.run(f"mkdir -p {FREEZABLE} && mount -o loop /var/freezable.img {FREEZABLE}")
        self.guest.run("fallocate -l 256M /var/swap && chmod 600 /var/swap && /sbin/mkswap /var/swap")

    def _strike(self) -> None:
        # The guest may be gone.
        with suppress(OSError):
            self.daemon.stop()
            self.node.clear()
            self.guest.run(f"umount {STATE} {FREEZABLE}")
