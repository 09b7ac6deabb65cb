"""The parts of the plants task."""

from edge.core.lazy import Lazy
from edge.tasks.plants.messages import COVER, TARGETS, PlantColumns
from edge.tasks.spec import TaskSpec

SPEC = TaskSpec(
    summary="Find living plants or one crop, count each once, and measure the ground covered.",
    settings=Lazy("edge.tasks.plants.settings:PlantSettings"),
    task=Lazy("edge.tasks.plants.task:PlantTask"),
    columns=PlantColumns,
    study=Lazy("edge.tasks.plants.batch.study:PlantStudy"),
    tracks_motion=True,
    has_masks=True,
    live_settings=Lazy("edge.tasks.plants.settings:PlantLiveSettings"),
    live=Lazy("edge.tasks.plants.live:PlantLive"),
    monitor=Lazy("edge.tasks.plants.monitor:PlantMonitor"),
    topics=(TARGETS, COVER),
    control=Lazy("edge.tasks.plants.settings:PlantControl"),
)
