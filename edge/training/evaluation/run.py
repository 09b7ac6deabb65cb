"""`edge model eval`: any model against a labelled folder."""

from contextlib import closing
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

from edge.errors import InputError
from edge.reporting.summary import printable
from edge.reporting.words import Entry
from edge.training.any_model import AnyModel, BoxModel, MaskModel
from edge.training.datasets import Dataset, read_dataset
from edge.training.datasets.dataset import MODEL_LABELLED_FILE
from edge.training.evaluation.classes import map_classes
from edge.training.evaluation.scores import score
from edge.training.segmenter.evaluation import score_masks
from edge.training.segmenter.folders import masked_pictures, read_masked

SUMMARY_VERSION = 1
_MODEL_LABELLED = "the pictures are model-labelled: unless corrected, they show only how two models agree"


def evaluate(model: AnyModel, folder: Path, split: str | None, merge_classes: str | None) -> Entry:
    """The content of summary.json, with NaN for a figure that is undefined."""
    if isinstance(model, MaskModel):
        model.refuse_box_options(split=split, merge_classes=merge_classes)
        found = _evaluate_masks(model, folder)
    else:
        assert isinstance(model, BoxModel)
        found = _evaluate_boxes(model, read_dataset(folder), split, merge_classes)
    settings = model.settings.model_dump()
    return {
        "v": SUMMARY_VERSION,
        "task": "eval",
        "edge_version": version("edge"),
        "source": printable(f"{model.path.name} on {folder.resolve().name}"),
        "settings": {
            "model": model.path,
            "data": folder,
            "layout": settings.get("layout"),
            "tiled": settings.get("tiled", False),
        },
        **found,
        "warnings": list(map(printable, found["warnings"])),
    }


def _evaluate_masks(model: MaskModel, folder: Path) -> Entry:
    pairs = (read_masked(*pair) for pair in masked_pictures(folder))
    with closing(model.open_segmenter()) as segmenter:
        scores = score_masks((segmenter.segment(picture), mask) for picture, mask in pairs)
    warnings = [_MODEL_LABELLED] if any(folder.rglob(MODEL_LABELLED_FILE)) else []
    return {"masks": asdict(scores), "warnings": warnings}


def _evaluate_boxes(model: BoxModel, dataset: Dataset, split: str | None, merge_as: str | None) -> Entry:
    split = split or next(name for name in ("valid", "test", "train") if name in dataset.splits)
    if split not in dataset.splits:
        raise InputError(f"--split {split}: the data set has only {' and '.join(dataset.splits)}")
    samples = dataset.splits[split]
    predictions, names = model.predict(samples)
    # An end-to-end model without names does not show how many classes it has.
    classes = max(len(names), *(int(boxes.class_id.max(initial=0)) + 1 for boxes in predictions))
    mapping = map_classes([*names, *map(str, range(len(names), classes))], dataset.names, merge_as)
    samples = [sample.remap_classes(mapping.labelled_ids) for sample in samples]
    if not any(len(sample.boxes) for sample in samples):
        raise InputError(
            f"--split {split}: it holds no labelled {' or '.join(mapping.names)} to score against"
        )
    scores = score(
        samples, list(map(mapping.remap_classes, predictions)), mapping.names, model.min_score, by_size=True
    )
    warnings = list(dataset.warnings)
    if split == "train":
        warnings.append(
            "this is the train split: if the model learned from these pictures, it scores too well"
        )
    if dataset.model_labelled:
        warnings.append(_MODEL_LABELLED)
    return {
        "format": dataset.format,
        "split": split,
        "pictures": len(samples),
        "class_rule": mapping.rule,
        "boxes": asdict(scores),
        "warnings": warnings,
    }
