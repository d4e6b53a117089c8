"""Every measure, in the order in which it runs and is reported."""

from . import (
    bursts, dead_daemon, defaults, fleet, idle, large_cluster, lift, many_pods, outage, probes, reaction,
    resizes, steady, streaming, vpa,
)

MEASURES = [
    idle.MEASURE,
    probes.MEASURE,
    reaction.MEASURE,
    defaults.MEASURE,
    many_pods.MEASURE,
    bursts.MEASURE,
    lift.MEASURE,
    resizes.MEASURE,
    vpa.MEASURE,
    streaming.MEASURE,
    dead_daemon.MEASURE,
    steady.MEASURE,
    outage.MEASURE,
    fleet.MEASURE,
    large_cluster.MEASURE,
]
