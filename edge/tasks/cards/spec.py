"""The parts of the cards task."""

from edge.core.lazy import Lazy
from edge.tasks.cards.messages import CARD, StainColumns
from edge.tasks.spec import TaskSpec

SPEC = TaskSpec(
    summary="Read water-sensitive cards: coverage, stain density and droplet sizes.",
    settings=Lazy("edge.tasks.cards.settings:CardSettings"),
    task=Lazy("edge.tasks.cards.task:CardTask"),
    columns=StainColumns,
    study=Lazy("edge.tasks.cards.batch.study:CardStudy"),
    batch_settings=Lazy("edge.tasks.cards.settings:CardBatchSettings"),
    pages_are_stills=True,
    has_masks=True,
    live=Lazy("edge.tasks.cards.live:CardLive"),
    monitor=Lazy("edge.tasks.cards.monitor:CardMonitor"),
    topics=(CARD,),
)
