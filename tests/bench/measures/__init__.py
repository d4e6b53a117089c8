"""Every measure, in the order in which it runs and is reported."""

from . import (
    bursts, commands, culprits, dead_daemon, defaults, drains, faults, fleet, growth, harmless, idle,
    large_cluster, lift, limits, many_pods, metrics_api, million_files, outage, probes, reaction, resizes,
    soak, steady, streaming, vpa,
)

MEASURES = [
    idle.MEASURE,
    probes.MEASURE,
    reaction.MEASURE,
    defaults.MEASURE,
    growth.MEASURE,
    culprits.MEASURE,
    harmless.MEASURE,
    million_files.MEASURE,
    many_pods.MEASURE,
    bursts.MEASURE,
    lift.MEASURE,
    resizes.MEASURE,
    vpa.MEASURE,
    streaming.MEASURE,
    dead_daemon.MEASURE,
    steady.MEASURE,
    faults.MEASURE,
    soak.MEASURE,
    outage.MEASURE,
    fleet.MEASURE,
    large_cluster.MEASURE,
    metrics_api.STEP,
    metrics_api.COST,
    commands.MEASURE,
    limits.MEASURE,
    drains.MEASURE,
]
