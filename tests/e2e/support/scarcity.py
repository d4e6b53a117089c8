"""A disk with little room, and what the daemon says about shortages other than of memory."""

from lab import load, pod, wait_for
from lab.disks import free_mib


def disk_line(node, headroom_mib, signal="nodefs", path="/"):
    """A line that `headroom_mib` of growth would cross. If that is negative, it is crossed already."""
    return f"{signal}.available<{free_mib(node.guest, path) - headroom_mib}Mi"


def holder(name, mib, **options):
    """A pod that takes `mib` of disk as it starts, and then idles."""
    return pod(name, load.write(mib, mode="fallocate", autostart=True), **options)


def start_settled(node, *manifests):
    """Starts pods, and waits for the work of those that begin by themselves."""
    pods = node.start(*manifests)
    for manifest, each in zip(manifests, pods):
        if "autostart=1" in manifest["spec"]["containers"][0]["args"]:
            each.app.wait_done()
    return pods


def wait_space(node, mib, path="/"):
    """Allows for what the node's own services have written meanwhile."""
    wait_for(f"{mib} MiB to be free", lambda: free_mib(node.guest, path) >= mib - 10)


def wait_record(daemon, kind, containing=""):
    def found():
        return [each for each in daemon.decisions(kind) if containing in each["message"]]

    return wait_for(f"a {kind} record that says {containing!r}", found)[0]


def assert_evicted_for(daemon, *expected):
    """`expected` pairs each victim with its resource. Replay must come to the same decisions."""
    reasons = {each["pod"]: each["message"].partition(".")[0] for each in daemon.decisions("evict")}
    assert reasons == {victim.ref: f"The node was low on resource: {name}" for victim, name in expected}
    replayed = wait_for("the journal", lambda: daemon.query("replay")["decisions"])
    assert [each for each in replayed if not each["same"]] == []
