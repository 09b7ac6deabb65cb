"""The parts of the droplets task."""

from edge.core.lazy import Lazy
from edge.tasks.droplets.messages import HISTOGRAM, DropletColumns
from edge.tasks.spec import Subcommand, TaskSpec

SPEC = TaskSpec(
    summary="Size and track droplets in flight, and give their spectra.",
    settings=Lazy("edge.tasks.droplets.settings:DropletSettings"),
    task=Lazy("edge.tasks.droplets.task:DropletTask"),
    columns=DropletColumns,
    study=Lazy("edge.tasks.droplets.batch.study:DropletStudy"),
    batch_settings=Lazy("edge.tasks.droplets.settings:DropletBatchSettings"),
    stitcher=Lazy("edge.tasks.droplets.batch.stitching:DropletStitcher"),
    frames_are_consecutive=True,
    tracks_motion=True,
    live_settings=Lazy("edge.tasks.droplets.settings:DropletLiveSettings"),
    live=Lazy("edge.tasks.droplets.live:DropletLive"),
    monitor=Lazy("edge.tasks.droplets.monitor:DropletMonitor"),
    topics=(HISTOGRAM,),
    alarms=(
        "size_class",
        "fines",
        "flow_lost",
        "dv50_drift",
        "leak",
        "pulse_rate",
        "pulse_duty",
        "valve_lag",
    ),
    control=Lazy("edge.tasks.droplets.settings:DropletControl"),
    simulator=Lazy("edge.tasks.droplets.live:simulate"),
    self_test=Lazy("edge.tasks.droplets.doctor:self_test"),
    check_pipeline=Lazy("edge.tasks.droplets.doctor:check_pipeline"),
    typical_frames=Lazy("edge.tasks.droplets.doctor:typical_frames"),
    calibrate_commands={
        "verify": Subcommand(
            Lazy("edge.tasks.droplets.cli:verify"),
            "Size a reticle or beads of known diameters: pass or fail.",
        ),
        "depth": Subcommand(
            Lazy("edge.tasks.droplets.cli:depth"), "The depth of field, from dots at known distances."
        ),
    },
)
