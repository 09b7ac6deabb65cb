import cv2
import numpy as np
import pytest
from edge.bench.wetting import write_video

from edge.errors import InputError
from edge.training.segmenter.evaluation import score_masks
from edge.training.segmenter.folders import masked_pictures, read_masked, scanned_photos


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return tuple(folder / name for name in names)


@pytest.mark.parametrize(
    ("find", "names"),
    [
        (masked_pictures, ("images/a.jpg", "masks/a.png")),
        (masked_pictures, ("original_images/Blatt ä.JPG", "binary_mask/blatt ä.png")),
        (masked_pictures, ("a.1.jpg", "a.1_mask.png")),
        (scanned_photos, ("Photos/7.jpeg", "Scans/7.TIF")),
        (scanned_photos, ("7 photo.jpg", "7-scan.png")),
    ],
)
def test_the_usual_layouts_are_paired(tmp_path, find, names):
    touch(tmp_path, "notes.txt", "._a.jpg", ".thumbnails/a.png")
    assert [touch(tmp_path, *names)] == find(tmp_path)


def test_the_masks_that_analyze_writes_are_paired(tmp_path):
    touch(tmp_path, "a.jpg", "a.png", "day 2/a.jpg", "b.pdf")
    sources = ("a.jpg", "a.png", "b.pdf#1", "b.pdf#2", "day 2/a.jpg")
    masks = touch(tmp_path, *(f"masks/{source}.png" for source in sources))
    assert masked_pictures(tmp_path) == [
        (tmp_path / each, mask) for each, mask in zip(sources, masks, strict=True)
    ]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (("a.jpg",), "holds no masks"),
        (("a.jpg", "b.jpg", "masks/a.png"), r"b\.jpg: this picture has no mask"),
        (("a.jpg", "masks/a.png", "masks/c.png"), r"c\.png: this mask has no picture"),
        (("a.jpg", "a.png", "masks/a.png"), "has the same name"),
    ],
)
def test_a_file_without_its_partner_is_named(tmp_path, names, message):
    touch(tmp_path, *names)
    with pytest.raises(InputError, match=message):
        masked_pictures(tmp_path)


@pytest.mark.parametrize(("name", "label"), [("m.png", 1), ("m.png", (0, 0, 128)), ("m.jpg", 255)])
def test_masks_are_read_as_tools_save_them(tmp_path, name, label):
    mask = np.zeros((30, 40, 3), np.uint8)
    mask[5:18, 7:21] = label
    cv2.imwrite(str(tmp_path / name), mask)
    cv2.imwrite(str(tmp_path / "a.png"), np.full((30, 40), 4000, np.uint16))
    picture, read = read_masked(tmp_path / "a.png", tmp_path / name)
    assert np.array_equal(read > 0, mask.any(axis=2))
    assert picture.shape == (30, 40, 3) and picture.min() >= 249


def test_a_mask_of_another_size_is_named(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), np.zeros((30, 40), np.uint8))
    cv2.imwrite(str(tmp_path / "m.png"), np.zeros((40, 30), np.uint8))
    with pytest.raises(InputError, match=r"m\.png: the mask is 30x40, but a\.png is 40x30"):
        read_masked(tmp_path / "a.png", tmp_path / "m.png")


def test_scores():
    found, true, blank = np.uint8([[255, 128, 127, 0], [255, 0, 0, 0], [0, 0, 0, 0]])
    scores = score_masks([(found, true), (blank, blank)])
    assert (scores.iou, scores.mean_iou, scores.precision, scores.recall) == (0.5, 0.75, 0.5, 1)
    assert (scores.coverage_error_points, scores.worst_coverage_error_points) == (12.5, 25)


def test_a_videos_frame_is_found_by_the_number_of_its_mask(tmp_path):
    write_video(tmp_path / "a.mp4", (np.full((32, 32, 3), 20 * number, np.uint8) for number in range(9)))
    (masks := tmp_path / "out/masks/a.mp4").mkdir(parents=True)
    for number in (2, 7, 9):
        cv2.imwrite(str(masks / f"{number:06d}.png"), np.zeros((32, 32), np.uint8))
    *pairs, beyond = masked_pictures(tmp_path)
    assert [read_masked(*pair)[0].mean() for pair in pairs] == pytest.approx([40, 140], abs=4)
    with pytest.raises(InputError, match=r"a\.mp4: it has no frame 9"):
        read_masked(*beyond)
