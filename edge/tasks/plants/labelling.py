"""Labels and scores living plants as masks. Its boxes start the labels for a crop model."""

from contextlib import closing
from dataclasses import replace

from edge.core.levels import WhiteLevel, to_bgr8
from edge.core.settings import DetectorSettings
from edge.sources.files.base import FileRecording
from edge.tasks.plants.vegetation import LABEL, VegetationFinder
from edge.training.any_model import MaskModel
from edge.training.proposal import ProposalSink, every_nth, mask_proposal

# Of the picture's longer side. Scraps under this would only have to be deleted one by one.
_MIN_BOX_SHARE = 0.02


class VegetationModel(MaskModel):
    SETTINGS = DetectorSettings
    HAS_BOXES = True

    def open_segmenter(self) -> VegetationFinder:
        return VegetationFinder(self.settings, self.threads)

    def propose(self, recording: FileRecording, every: int, sink: ProposalSink) -> None:
        white = WhiteLevel(recording.footage.bit_depth, recording.footage.stills)
        with closing(self.open_segmenter()) as finder:
            for number, frame in every_nth(recording, every):
                picture = to_bgr8(frame, white.of(frame))
                boxes = finder.find(picture).boxes
                sides_px = (boxes.xyxy[:, 2:] - boxes.xyxy[:, :2]).max(axis=1)
                boxes = boxes.take(sides_px >= _MIN_BOX_SHARE * max(frame.shape))
                proposal = mask_proposal(number, frame, finder.segment(picture))
                sink(replace(proposal, boxes=boxes, class_names=(LABEL,)))
