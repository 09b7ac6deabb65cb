import csv
import json
import shutil

import cv2
import numpy as np
import pytest
from edge.bench.card_scenes import scanner_sheet
from PIL import Image

from edge.core.overlap import cv_pct
from edge.errors import InputError
from edge.offline import analyze
from edge.settings import TaskSettings
from edge.sources.rendered_cards import render_card
from edge.tasks.cards.batch.swath import overlap_passes
from edge.tasks.cards.batch.trial import dip_warnings, summarise_trial

CARDS = TaskSettings(task="cards")


def table(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def card(seed, coverage, dpi=150):
    return render_card(seed, coverage, dpi, (40, 26)).picture


def test_bad_photos_lose_none_of_the_others(run_edge, tmp_path):
    photos, out = tmp_path / "photos", tmp_path / "out"
    photos.mkdir()
    sheet, corners = scanner_sheet([card(1, 0.05, 300), card(2, 0.4, 300)], 2, (250,) * 3, 0)
    Image.fromarray(sheet[..., ::-1]).save(photos / "sheet.PNG", dpi=(300, 300))
    cv2.imwrite(str(photos / "=é<b>.jpg"), card(3, 0.1))
    cv2.imwrite(str(photos / "leaf.jpg"), np.full((200, 300, 3), (40, 130, 50), np.uint8))
    (photos / "broken.jpg").write_bytes(b"\xff\xd8\xff")
    done = run_edge("analyze", "cards", photos, "--out", out)
    assert done.returncode == 2 and len(done.stderr.splitlines()) == 2
    assert "leaf.jpg: no card was found" in done.stderr and "broken.jpg" in done.stderr
    assert "sheet.PNG, card 2: " in done.stdout

    cards = json.loads((out / "summary.json").read_text())["cards"]
    assert [(each["source"], each["card"], each["reasons"]) for each in cards] == [
        ("=é<b>.jpg", 1, ["no_scale"]),
        ("sheet.PNG", 1, []),
        ("sheet.PNG", 2, ["high_coverage"]),
    ]
    assert [each["coverage_pct"] for each in cards] == pytest.approx([10, 5, 40], abs=2)
    assert cards[0]["dv50_um"] is None and cards[1]["dv10_um"] < cards[1]["dv50_um"] < cards[1]["dv90_um"]
    assert all(cv2.imread(str(out / each["overlay"])).shape[1] >= 1200 for each in cards)
    rows, stains = table(out / "cards.csv"), table(out / "stains.csv")
    assert [(row["source"], row["valid"]) for row in rows] == [
        ("'=é<b>.jpg", "0"),
        ("sheet.PNG", "1"),
        ("sheet.PNG", "0"),
    ]
    assert list(stains[0])[:6] == ["source", "card", "x_px", "y_px", "stain_um", "droplet_um"]
    assert len(stains) == sum(each["stains"] for each in cards) and stains[0]["stain_um"] == ""
    assert min(float(row["x_px"]) for row in stains if row["card"] == "2") > corners[1][:, 0].min()
    report = (out / "report.html").read_text(encoding="utf-8")
    assert "é<b>" not in report and report.count("data:image/jpeg") == 3 and "leaf.jpg" in report


def test_a_mask_shows_the_stains_of_every_card_where_they_lie(tmp_path):
    cards = [render_card(seed, 0.15, 300, (40, 26)) for seed in (1, 2)]
    sheet = scanner_sheet([each.picture for each in cards], 2, (30,) * 3, 0)[0]
    truth = scanner_sheet([cv2.merge([each.share] * 3) for each in cards], 2, (0,) * 3, 0)[0][..., 0] >= 128
    cv2.imwrite(str(tmp_path / "a.png"), sheet)
    analyze([tmp_path / "a.png"], tmp_path / "out", CARDS, masks=True)
    mask = cv2.imread(str(tmp_path / "out/masks/a.png.png"), cv2.IMREAD_UNCHANGED) > 0
    assert (mask & truth).sum() / (mask | truth).sum() > 0.8


def test_a_picture_without_a_card_is_an_error_and_no_zero(tmp_path):
    cv2.imwrite(str(tmp_path / "lid.png"), np.full((200, 300), 250, np.uint8))
    with pytest.raises(InputError, match=r"^\S*lid.png: no card was found[^\n]*$"):
        analyze([tmp_path / "lid.png"], tmp_path / "out", CARDS)
    assert not list((tmp_path / "out").iterdir())


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    """A triangle from -8 to 8, with the last two cards on one sheet."""
    folder = tmp_path_factory.mktemp("trial")
    for seed, (name, coverage) in enumerate({"L8": 0, "L4": 0.08, "C": 0.16}.items()):
        cv2.imwrite(str(folder / f"{name}.png"), card(seed, coverage))
    cv2.imwrite(str(folder / "right.png"), scanner_sheet([card(3, 0.08), card(4, 0)], 2, (250,) * 3, 0)[0])
    return folder


def test_a_trial_gives_the_swath(fork_edge, trial, tmp_path):
    rows = [
        "File;Card;Position (ft)",
        "l8;;-8,0",
        "L4.png;;-4",
        r"D:\trial\C.png;;0",
        "right;1;4",
        "right;2;8",
    ]
    (tmp_path / "trial.csv").write_text("\r\n".join(rows), encoding="utf-8-sig")
    done = fork_edge("analyze", "cards", trial, "--positions", tmp_path / "trial.csv", "--out", tmp_path)
    assert done.returncode == 0 and not done.stderr
    result = json.loads((tmp_path / "summary.json").read_text())["trial"]
    assert result["valid"] and result["pattern"]["x_m"] == pytest.approx(0.3048 * np.arange(-8, 9, 4))
    assert list(result["effective_swath_m"].values()) == pytest.approx([0.3048 * 12] * 2, rel=0.08)
    assert "Effective swath, racetrack: 1" in done.stdout and " ft" in done.stdout
    assert len(table(tmp_path / "pattern.csv")) == 5 and len(table(tmp_path / "swath.csv")) > 100
    assert cv2.imread(str(tmp_path / "heat_map.jpg")).std() > 20
    assert "Evenness against swath width" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_each_group_has_a_swath_of_its_own(trial, tmp_path):
    rows = ["file,boom,x"]
    for boom, step in (("low", 2), ("high", 4)):
        for place, name in enumerate(["L8", "L4", "C", "L4", "L8"], -2):
            shutil.copy(trial / f"{name}.png", tmp_path / f"{boom}{place}.png")
            rows.append(f"{boom}{place},{boom},{step * place}")
    (tmp_path / "a.csv").write_text("\n".join(rows))
    summary = analyze([], tmp_path / "out", CARDS, sheet=tmp_path / "a.csv", group_by="boom")
    assert summary.tables["groups"]["swath_racetrack_m"] == pytest.approx([6, 12], rel=0.08)
    assert summary["trial"] is None and (tmp_path / "out/heat_map-2.jpg").exists()
    assert summary.tables["pattern"]["boom"].tolist() == ["low"] * 5 + ["high"] * 5
    assert "Field trial of high" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("rows", ["1,a,|2,b,lost|3,c,", "12,c,|11,a,", "1,a,|2,c,|3,b,lost"])
def test_the_cards_of_a_scan_keep_their_labels_when_one_is_lost(trial, tmp_path, rows):
    lines = ["card,plot,status,file", *(f"{row},right" for row in rows.split("|")), "Scanned on Friday"]
    (tmp_path / "a.csv").write_text("\n".join(lines))
    summary = analyze(trial / "right.png", None, CARDS, sheet=tmp_path / "a.csv")
    assert [card["labels"]["plot"] for card in summary["cards"]] == ["a", "c"] and not summary["errors"]
    assert [row["labels"]["plot"] for row in summary["not_measured"]] == ["b"] * ("b" in rows)


@pytest.mark.parametrize("first", [1, 11])
def test_no_label_is_guessed_when_a_card_of_a_scan_is_not_found(trial, tmp_path, first):
    rows = (f"right,{first + at},{plot}" for at, plot in enumerate("abc"))
    (tmp_path / "a.csv").write_text("\n".join(["file,card,plot", *rows]))
    summary = analyze(trial / "right.png", None, CARDS, sheet=tmp_path / "a.csv", group_by="plot")
    assert [(each["n"], each["n_failed"]) for each in summary["groups"]] == [(0, 1)] * 3
    [error] = summary["errors"]
    assert "(2 found)" in error and not any(card["labels"] for card in summary["cards"])


def test_a_row_with_no_position_is_left_out_and_units_are_converted(trial, tmp_path):
    (tmp_path / "a.csv").write_text("file,x position\nL4,-8.5 m\nC,10 ft\ngone.jpg,n/a\n")
    summary = analyze([trial], None, CARDS, positions=tmp_path / "a.csv")
    assert summary["trial"]["pattern"]["x_m"] == [-8.5, 3.048]
    assert "left out row 4" in summary["warnings"][0] and not summary["errors"]


def test_rows_and_cards_that_do_not_pair_up_are_named(trial, tmp_path):
    (tmp_path / "a.csv").write_text("file,x,y\nL4,0,0\nC,1,0\nright,2,0\ngone.jpg,3,1\n")
    summary = analyze([trial], tmp_path / "out", CARDS, positions=tmp_path / "a.csv")
    [error], (unlisted, lost) = summary["errors"], summary["warnings"]
    assert "row 4, column file: right could be any of 2 cards" in error and len(summary["cards"]) == 5
    assert unlisted.endswith("no row for L8.png") and lost.endswith("gone.jpg (row 5)")
    assert summary["trial"]["reasons"] == ["cards_missing", "few_positions", "pattern_cut_off"]
    (tmp_path / "a.csv").write_text("file,x (rods)\nL4,0\nC,1\n")
    with pytest.raises(InputError, match=r"column x \(rods\): its unit must be"):
        analyze([trial], tmp_path / "out", CARDS, positions=tmp_path / "a.csv")


def test_the_cv_of_patterns_with_known_answers():
    x = np.array([-10.0, 0, 10])
    # Triangles at half their base add up to a level; end to end they vary as a uniform variable does.
    assert cv_pct(x, np.array([0, 1, 0]), 10, False) == pytest.approx(0, abs=1e-9)
    assert cv_pct(x, np.array([0, 1, 0]), 20, True) == pytest.approx(100 / 3**0.5, abs=0.01)
    # A level pattern leaves gaps: CV² = gap / width of the pattern.
    assert overlap_passes(x, np.ones(3))[2] == {"racetrack": 21.2, "back_and_forth": 21.2}
    # A wind from the side: racetrack passes still fit, and the others pile up.
    assert cv_pct(x + 3, np.array([0, 1, 0]), 10, False) == pytest.approx(0, abs=1e-9)
    assert cv_pct(x + 3, np.array([0, 1, 0]), 10, True) > 40


def test_a_swath_that_is_only_a_narrow_dip_says_so():
    def trial(coverage_pct):
        cards = [
            {"x_m": x - 7, "coverage_pct": each, "coverage_valid": True}
            for x, each in enumerate(coverage_pct)
        ]
        return summarise_trial(cards, True, 1) | {"unit": "m", "metres_a_unit": 1}

    assert not list(dip_warnings(trial([*range(8), *range(6, -1, -1)])))
    # Square shoulders meet at one width, and pile up at any less.
    square = trial([0, *[9] * 6, 5, *[9] * 6, 0])
    dip, swath = square["narrow_dip"]["racetrack"], square["swath"]
    assert dip["safe_swath_m"] < 11 < dip["from_m"] < 13 < square["effective_swath_m"]["racetrack"]
    assert swath["racetrack_cv_pct"][swath["width_m"] < dip["from_m"]][-1] > 25
    assert "only a narrow dip" in next(dip_warnings(square))


def test_a_video_gives_each_card_that_was_held_still(tmp_path):
    views = [
        scanner_sheet([card(seed, share)], 1, (40, 40, 40), 0)[0] for seed, share in enumerate((0.05, 0.3))
    ]
    np.save(tmp_path / "bench.npy", np.repeat(views, 15, axis=0)[..., ::-1])
    summary = analyze(
        [tmp_path / "bench.npy"], tmp_path / "out", CARDS.model_copy(update={"fps": 20}), video=True
    )
    assert [(each["card"], each["frame"] // 15) for each in summary["cards"]] == [(1, 0), (2, 1)]
    assert [each["coverage_pct"] for each in summary["cards"]] == pytest.approx([5, 30], abs=3)
