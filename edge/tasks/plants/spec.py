"""The parts of the plants task."""

from edge.core.lazy import Lazy
from edge.tasks.plants.messages import TARGETS, PlantColumns
from edge.tasks.spec import TaskSpec

SPEC = TaskSpec(
    summary="Find plants, and count each once.",
    settings=Lazy("edge.tasks.plants.settings:PlantSettings"),
    task=Lazy("edge.tasks.plants.task:PlantTask"),
    columns=PlantColumns,
    study=Lazy("edge.tasks.plants.batch:PlantStudy"),
    tracks_motion=True,
    has_masks=True,
    live_settings=Lazy("edge.tasks.plants.settings:PlantLiveSettings"),
    live=Lazy("edge.tasks.plants.live:PlantLive"),
    monitor=Lazy("edge.tasks.plants.monitor:PlantMonitor"),
    topics=(TARGETS,),
    control=Lazy("edge.tasks.plants.settings:PlantControl"),
)
