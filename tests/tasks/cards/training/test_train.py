import re
from contextlib import closing

import cv2
import numpy as np
import pytest

pytest.importorskip("torch", reason="needs the train extra")

from edge.errors import InputError
from edge.models import MODELS
from edge.offline import analyze
from edge.settings import TaskSettings
from edge.sources.rendered_cards import photograph, render_card
from edge.tasks.cards.find import CardFinder
from edge.tasks.cards.segment import StainSegmenter
from edge.tasks.cards.training.examples import masked_examples, paired_example
from edge.tasks.cards.training.train import CardTrainConfig, train_cards
from edge.training.segmenter.folders import masked_pictures


@pytest.fixture(scope="module")
def segmenter():
    with closing(StainSegmenter(TaskSettings(task="cards"))) as segmenter:
        yield segmenter


@pytest.fixture(scope="module")
def finder():
    with closing(CardFinder()) as finder:
        yield finder


def write(path, picture):
    path.parent.mkdir(exist_ok=True)
    cv2.imwrite(str(path), picture)
    return path


def write_pair(folder, seed, coverage=0.15, turns=0):
    card = render_card(seed, coverage, 300)
    photo = write(folder / "photos" / f"{seed}.jpg", photograph(card, seed).picture)
    return photo, write(folder / "scans" / f"{seed}.png", np.rot90(card.picture, turns))


@pytest.mark.parametrize("turns", range(4))
def test_a_scan_labels_its_photo_whichever_way_it_lies(tmp_path, finder, segmenter, turns):
    example = paired_example(*write_pair(tmp_path, turns, turns=turns), finder, segmenter)
    red = example.views[1][..., 2].astype(np.float32)
    spots = cv2.GaussianBlur(red, (0, 0), 15) - red

    def likeness(shift):
        return np.corrcoef(spots.ravel(), np.roll(example.mask, shift, (0, 1)).ravel())[0, 1]

    assert likeness((0, 0)) > max(0.6, *map(likeness, [(0, 1), (0, -1), (1, 0), (-1, 0)]))


def test_a_blank_pair_gives_an_empty_mask(tmp_path, finder, segmenter):
    assert not paired_example(*write_pair(tmp_path, 1, coverage=0), finder, segmenter).mask.any()


def test_a_photo_of_another_card_is_refused(tmp_path, finder, segmenter):
    with pytest.raises(InputError, match=r"1\.jpg: its stains do not line up with those of .*2\.png"):
        paired_example(write_pair(tmp_path, 1)[0], write_pair(tmp_path, 2)[1], finder, segmenter)


def test_the_mask_of_a_photo_is_taken_back_as_corrected(tmp_path, finder):
    photo = write(tmp_path / "a.jpg", photograph(render_card(1, 0.15, 300), 1).picture)
    (card,) = analyze([photo], tmp_path / ".out", task="cards", masks=True)["cards"]
    (tmp_path / ".out/masks").rename(tmp_path / "masks")
    ((_, mask_path),) = masked_pictures(tmp_path)
    (example,) = masked_examples(photo, mask_path, finder)
    assert 100 * (example.mask >= 128).mean() == pytest.approx(card["coverage_pct"], abs=0.5)
    red = example.views[0][..., 2]
    assert red[example.mask >= 128].mean() < red[example.mask < 128].mean() - 20
    write(mask_path, 0 * cv2.imread(str(mask_path)))
    assert not masked_examples(photo, mask_path, finder)[0].mask.any()


def test_the_command_trains_a_finder(fork_edge, tmp_path):
    write(tmp_path / "field/a.png", np.random.default_rng(0).integers(0, 256, (90, 120, 3), np.uint8))
    out = tmp_path / "finder.onnx"
    done = fork_edge(
        "model", "train", "finder", tmp_path / "field", "--out", out, "--steps", 2, "--threads", 1
    )
    if "could not be fetched" in done.stderr:
        pytest.skip("needs the pretrained backbone")
    assert done.returncode == 0, done.stderr
    with MODELS["finder"].open(out) as engine:
        assert engine.run(np.zeros((1, 3, 64, 96), np.float32))[0].shape == (1, 3, 64, 96)


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr("edge.tasks.cards.training.train._CROPS", ((8, 64), (2, 128)))
    monkeypatch.setattr("edge.tasks.cards.training.train._MAX_RENDERED", 8)


def test_masks_add_a_stain_that_the_shipped_model_misses(tmp_path, small_batches):
    for seed in range(5):
        card = render_card(seed, 0.2, 300, (26, 26))
        share = card.share[..., None] / 255
        # A dye so faint that it passes for haze.
        write(
            tmp_path / "images" / f"{seed}.png",
            np.uint8((1 - share) * (240, 240, 240) + share * (240, 234, 228)),
        )
        write(tmp_path / "masks" / f"{seed}.png", card.mask * np.uint8(255))
    lines = []
    train_cards(
        CardTrainConfig(masks=tmp_path, steps=60), tmp_path / "own.onnx", tmp_path / "work", lines.append
    )
    before, after = map(float, re.search(r"IoU (\S+) before and (\S+) after", lines[-1]).groups())
    assert before < 0.3 and after > 0.5


def test_an_interrupted_run_ends_as_an_unbroken_one(tmp_path, small_batches):
    def interrupt(line):
        if line.startswith("Step 2 "):
            raise KeyboardInterrupt

    config, lines = CardTrainConfig(steps=4), []
    unbroken, resumed = tmp_path / "unbroken.onnx", tmp_path / "resumed.onnx"
    train_cards(config, unbroken, tmp_path / "a", print)
    with pytest.raises(KeyboardInterrupt):
        train_cards(config, resumed, tmp_path / "b", interrupt)
    train_cards(config, resumed, tmp_path / "b", lines.append)
    assert "Resuming after step 2" in lines and resumed.read_bytes() == unbroken.read_bytes()


def test_the_command_adapts_on_pairs(run_edge, tmp_path):
    write_pair(tmp_path, 1)
    out = tmp_path / "own.onnx"
    done = run_edge(
        "model", "train", "cards", "--pairs", tmp_path, "--out", out, "--steps", 2, "--threads", 1
    )
    assert done.returncode == 0, done.stderr
    assert "Nothing was held out" in done.stdout and "--pairs" in out.with_suffix(".md").read_text()
    card = render_card(9, 0.2, 300)
    with closing(StainSegmenter(TaskSettings(task="cards", model=out))) as segmenter:
        assert (segmenter.segment(card.picture) >= 128).mean() == pytest.approx(card.mask.mean(), abs=0.02)
