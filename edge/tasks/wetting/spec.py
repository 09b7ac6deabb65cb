"""The parts of the wetting task."""

from edge.core.lazy import Lazy
from edge.tasks.spec import Subcommand, TaskSpec
from edge.tasks.wetting.messages import WETTING, AreaColumns

SPEC = TaskSpec(
    summary="Measure the wet area of a leaf against time.",
    settings=Lazy("edge.tasks.wetting.settings:WettingSettings"),
    task=Lazy("edge.tasks.wetting.task:WettingTask"),
    columns=AreaColumns,
    study=Lazy("edge.tasks.wetting.batch.study:WettingStudy"),
    batch_settings=Lazy("edge.tasks.wetting.settings:WettingBatchSettings"),
    frames_are_consecutive=True,
    has_masks=True,
    live=Lazy("edge.tasks.wetting.live:WettingLive"),
    monitor=Lazy("edge.tasks.wetting.monitor:WettingMonitor"),
    topics=(WETTING,),
    commands={
        "cmc": Subcommand(
            Lazy("edge.tasks.wetting.cli:cmc"), "Find a surfactant's critical micelle concentration."
        )
    },
)
