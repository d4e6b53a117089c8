"""Lines and sizes, measured on the node so that no test depends on the guest's overhead."""

# Low enough that kubelet never acts first.
KUBELET_LINE_MIB = 80
KUBELET_SETTINGS = {"evictionHard": {"memory.available": f"{KUBELET_LINE_MIB}Mi"}}


def line_at(mib):
    """The daemon's flags for an explicit line."""
    return "--eviction-hard", f"memory.available<{mib}Mi"


def line_below(node, headroom_mib):
    """A line that `headroom_mib` of growth would cross."""
    return line_at(node.available_mib() - headroom_mib)


def line_above(node, shortage_mib):
    """A line that is already crossed."""
    return line_at(node.available_mib() + shortage_mib)


def memory_signal(daemon):
    return next(each for each in daemon.status()["signals"] if each["name"] == "memory.available")
