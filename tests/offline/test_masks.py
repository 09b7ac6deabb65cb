"""How masks are named and kept. Each task's own tests check what its masks show."""

import cv2
import numpy as np
import pytest

import edge
from edge.errors import InputError
from edge.tasks.plants.batch.results import PlantResults


@pytest.fixture
def write_masks(monkeypatch, plant_model, tmp_path):
    def add(self, detections, frames):
        for number, frame in frames.items() if self.masks else ():
            self.write_mask(number, frame[..., 2] == 255)

    monkeypatch.setattr(PlantResults, "add", add)
    monkeypatch.setattr(PlantResults, "STILLS_PER_PIECE", 2)

    def run(inputs, **options):
        out = tmp_path / "out"
        edge.analyze(inputs, out, task="plants", model=plant_model, threads=1, **{"masks": True} | options)
        return {str(path.relative_to(out / "masks")): path for path in out.glob("masks/**/*.png")}

    return run


def test_each_still_has_a_mask_under_its_own_name(write_masks, field, tmp_path):
    frames = dict(zip(["a.png", "a.tif", "b.png"], field(3), strict=True))
    (folder := tmp_path / "stills").mkdir()
    for name, frame in frames.items():
        cv2.imwrite(str(folder / name), frame)
    masks = write_masks(folder)
    assert masks.keys() == {f"{name}.png" for name in frames}
    for name, frame in frames.items():
        mask = cv2.imread(str(masks[f"{name}.png"]), cv2.IMREAD_UNCHANGED)
        assert np.array_equal(mask, 255 * (frame[..., 2] == 255))
    assert not write_masks(folder, masks=False)


def test_frames_of_a_clip_are_numbered_and_an_edited_mask_is_kept(write_masks, field, tmp_path):
    np.save(clip := tmp_path / "clip.npy", field(2))
    masks = write_masks(clip, fps=30)
    assert masks.keys() == {"clip.npy/000000.png", "clip.npy/000001.png"}
    masks["clip.npy/000001.png"].write_bytes(b"corrected")
    with pytest.raises(InputError, match=r"000001\.png would be lost"):
        write_masks(clip, fps=30)


def test_masks_need_a_task_that_has_them_and_a_folder(field, tmp_path):
    with pytest.raises(InputError, match="--masks does not apply to the droplets task"):
        edge.analyze(field(1), tmp_path, masks=True)
    with pytest.raises(InputError, match="masks needs a folder"):
        edge.analyze(field(1), task="cards", masks=True)
