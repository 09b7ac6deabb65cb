"""Labels and scores stains as masks."""

from contextlib import closing

from edge.core.levels import to_bgr8
from edge.errors import InputError
from edge.sources.files.base import FileRecording
from edge.tasks.cards.find import CardFinder
from edge.tasks.cards.segment import StainSegmenter
from edge.tasks.cards.settings import CardSettings
from edge.tasks.cards.view import front_view
from edge.training.any_model import MaskModel
from edge.training.proposal import ProposalSink, every_nth, mask_proposal


class StainModel(MaskModel):
    SETTINGS = CardSettings

    def open_segmenter(self) -> StainSegmenter:
        return StainSegmenter(self.settings, self.threads)

    def propose(self, recording: FileRecording, every: int, sink: ProposalSink) -> None:
        """Each card is cropped and rectified, as the segmenter and its training take it."""
        with closing(self.open_segmenter()) as segmenter, closing(CardFinder(self.threads)) as finder:
            for number, frame in every_nth(recording, every):
                picture = to_bgr8(frame)
                outlines = finder.find(picture)
                if not outlines and recording.footage.stills:
                    recording.errors.append(
                        InputError(f"{recording.frame_name(number)}: no card is found in it")
                    )
                for index, outline in enumerate(outlines, 1):
                    card = front_view(picture, outline).pixels
                    sink(mask_proposal(number, card, segmenter.segment(card), f"_card{index}"))
