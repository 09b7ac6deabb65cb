import json

import av
import cv2
import numpy as np
import pytest
from edge.bench.wetting import write_video

import edge
from edge.errors import InputError
from edge.sources.leaves.clip import LeafClip
from edge.tasks.wetting.batch.cmc import fit_cmc
from edge.tasks.wetting.batch.doses import AVERAGED, summarise_doses

SCALE = ("--um-per-px", 100)
CONCENTRATIONS = np.geomspace(5, 900, 16)


def film(path, radius_px, frames=12, begin=0, end=1):
    pictures, truth = zip(*LeafClip(3, (128, 160), radius_px).frames(frames, begin, end), strict=True)
    if path.suffix == ".npy":
        np.save(path, np.stack(pictures)[..., ::-1])
    else:
        write_video(path, pictures, 10)
    return np.array(truth)


def tension_sheet(path, noise=0.0, seed=0, concentrations=CONCENTRATIONS):
    place = np.log(concentrations / 80)
    tension = np.minimum(22 - 14 * np.minimum(place, 0) - 0.3 * np.maximum(place, 0), 72)
    tension += np.random.default_rng(seed).normal(0, noise, len(place))
    rows = "".join(f"{c:.5f},{t:.4f}\n" for c, t in zip(concentrations, tension, strict=True))
    path.write_text("Concentration (µL/L),Surface tension (mN/m)\n0,72\n" + rows, encoding="utf-8")
    return path


def test_a_clip_gives_its_curve_figures_report_and_overlay(analyze, tmp_path):
    truth = film(tmp_path / "drop.mp4", 35, 40)
    run = analyze("wetting", tmp_path / "drop.mp4", *SCALE, "--video", installed=True)
    rows, (found,) = run.rows("area.csv"), run.summary["runs"]
    assert (
        list(rows[0]) == ["source", "frame", "t_s", "area_px", "area_mm2"] and float(rows[-1]["t_s"]) == 3.9
    )
    assert [float(row["area_mm2"]) for row in rows] == pytest.approx(truth / 100, abs=truth.max() / 2000)
    assert found["source"] == "drop.mp4" and found["valid"] and not found["lifetime_lower_bound"]
    assert found["max_area_mm2"] == pytest.approx(truth.max() / 100, rel=0.03)
    assert found["lifetime_s"] == pytest.approx(np.sum(truth > 0.02 * truth.max()) / 10, abs=0.11)
    assert truth[round(10 * found["t_max_s"])] > 0.97 * truth.max()
    report = (run.out / "report.html").read_text(encoding="utf-8")
    assert report.count("<img") == 6 and "Wet area, mm²" in report
    with av.open(str(run.out / "annotated" / "drop.mp4.mp4")) as video:
        shown = [frame.to_ndarray(format="bgr24").astype(int) for frame in video.decode(video=0)]
    magenta = [np.sum(each[40:, :, ::2].min(axis=2) - each[40:, :, 1] > 60) for each in shown]
    assert len(shown) == 40 and magenta[0] == 0 and magenta[20] > 200


def test_clips_without_liquid_scale_or_rate_give_nulls_and_stills_give_areas(analyze, tmp_path):
    film(tmp_path / "dry.npy", 35, end=0.09)
    truth = film(tmp_path / "wet.npy", 35, begin=0.2, end=0.7)
    cv2.imwrite(str(tmp_path / "still.png"), np.load(tmp_path / "wet.npy")[6, ..., ::-1])
    run = analyze("wetting", *(tmp_path / name for name in ("dry.npy", "wet.npy", "still.png")))
    dry, wet, still = run.summary["runs"]
    assert dry["reasons"] == ["no_scale", "no_time_base", "never_wet"] and dry["max_area_px"] is None
    assert [wet[key] for key in ("max_area_mm2", "t_max_s", "lifetime_s")] == [None] * 3
    assert wet["starts_wet"] and wet["ends_wet"]
    assert [wet["max_area_px"], still["max_area_px"]] == pytest.approx([truth.max()] * 2, rel=0.05)
    assert {row["t_s"] + row["area_mm2"] for row in run.rows("area.csv")} == {""}


def test_a_dose_series_as_a_spreadsheet_saves_it(analyze, tmp_path):
    radii = {"0": (20,), "62,5": (20, 21), "500": (21,), "900": (38, 40)}
    lines = ["Trial 7;", "Clip;Concentration (µL/L)", "absent.mp4;900"]
    for dose, repeats in radii.items():
        for radius in repeats:
            film(tmp_path / f"<b>é {dose} {radius}.mp4", radius)
            lines.append(f"<b>é {dose} {radius}.mp4;{dose}")
    (tmp_path / "doses.csv").write_text("\r\n".join(lines), encoding="utf-8-sig")
    sheets = "--doses", tmp_path / "doses.csv", "--tension", tension_sheet(tmp_path / "tension.csv")
    run = analyze("wetting", *sheets, *SCALE, status=2)
    series, doses = run.summary["dose_series"], run.rows("doses.csv")
    assert "absent.mp4" in run.stderr and series["reasons"] == ["clips_missing"]
    assert series["critical_wetting_between"] == [500, 900] and series["best_concentration"] == 900
    assert [(row["concentration"], row["clips"]) for row in doses] == [
        ("0", "1"),
        ("62.5", "2"),
        ("500", "1"),
        ("900", "2"),
    ]
    largest = [each["max_area_mm2"] for each in run.summary["runs"] if each["concentration"] == 900]
    assert float(doses[-1]["max_area_mm2_sd"]) == pytest.approx(np.std(largest, ddof=1), rel=1e-4)
    assert float(doses[-1]["times_cmc"]) == pytest.approx(11.25, rel=0.01)
    report = (run.out / "report.html").read_text(encoding="utf-8")
    assert "<b>é" not in report and "Critical micelle concentration" in report
    assert "would change an input" in analyze("wetting", *sheets, out=tmp_path, status=2).stderr


@pytest.mark.parametrize(
    ("areas", "expected"),
    [
        ([[10], [50], [55], [58], [200], [300]], 3),
        ([[50], [52], [120], [220], [300]], 1),
        ([[50], [70], [90], [110]], None),
        ([[50], [51], [53], [52]], None),
        ([[20, 80], [25, 75], [30, 130]], None),
    ],
)
def test_the_critical_wetting_concentration_is_where_a_level_area_jumps(areas, expected):
    blank = dict.fromkeys(
        ("max_area_mm2", "lifetime_s", "area_time_mm2_s", "area_time_px_s", "lifetime_lower_bound")
    )
    runs = [
        blank | {"concentration": dose, "max_area_px": area, "reasons": []}
        for dose, each in enumerate(areas)
        for area in each
    ]
    series = summarise_doses("c", 0, runs, None)
    assert series["critical_wetting_concentration"] == expected
    assert ("no_sudden_rise" in series["reasons"]) == (expected is None)


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("a.mp4,1\n./a.mp4,2", "row 3.*twice"),
        ("a.mp4,-1", "row 2.*below 0"),
        ("a.mp4,high", "not a plain number"),
    ],
)
def test_a_bad_sheet_names_its_row(rows, words, tmp_path):
    (tmp_path / "a.mp4").touch()
    (tmp_path / "doses.csv").write_text("clip,concentration\n" + rows)
    with pytest.raises(InputError, match=words):
        edge.analyze(task="wetting", doses=tmp_path / "doses.csv")


def test_a_series_says_when_a_drop_outgrew_the_view():
    run = dict.fromkeys(AVERAGED, 1.0) | {"concentration": 1, "lifetime_lower_bound": False}
    for reasons in ([], ["leaves_view"]):
        series = summarise_doses("c", 0, [run | {"reasons": reasons}], None)
        assert series["reasons"] == ["too_few_doses", *reasons]


def test_a_series_uses_a_doubtful_clip_only_where_its_dose_has_no_other():
    run = dict.fromkeys(AVERAGED, 1.0) | {"concentration": 1, "lifetime_lower_bound": False, "reasons": []}
    doubtful = run | {"max_area_px": 9, "reasons": ["unchanging"]}
    series = summarise_doses("c", 3, [run, doubtful, doubtful | {"concentration": 2}], None)
    assert [dose["max_area_px"] for dose in series["doses"]] == [1, 9]
    assert series["reasons"] == ["too_few_doses", "dose_not_valid", "clips_missing"]


def test_each_surfactant_has_a_series_of_its_own(tmp_path):
    rows = ["clip,surfactant,concentration,exclude", "gone,A,1,spilt"]
    for name, radius in {"A1": 20, "A2": 30, "B1": 40, "B2": 20, "C1": 20}.items():
        film(tmp_path / f"{name}.mp4", radius)
        rows.append(f"{name},{name[0]},{name[1]},")
    (tmp_path / "a.csv").write_text("\n".join(rows))
    result = edge.analyze(task="wetting", sheet=tmp_path / "a.csv", group_by="surfactant,concentration")
    assert result["dose_series"] is None and result["warnings"][-1].endswith("no dose series: C")
    assert [(each["best_concentration"], each["reasons"]) for each in result["wholes"]] == [
        (2, ["too_few_doses"]),
        (1, ["too_few_doses"]),
    ]
    assert result.tables["doses"]["surfactant"].tolist() == list("AABB")


def test_the_cmc_command_leaves_out_solutions_that_are_as_water(run_edge, tmp_path):
    sheet = tension_sheet(tmp_path / "t.csv", concentrations=np.geomspace(0.05, 900, 24))
    found = json.loads(run_edge("cmc", sheet, "--json").stdout)
    assert found["cmc"] == pytest.approx(80, rel=0.002) and found["points_left_out"] > 8


def test_the_cmcs_interval_and_error_match_its_scatter(tmp_path):
    fits = [fit_cmc(tension_sheet(tmp_path / "t.csv", 0.8, seed)) for seed in range(60)]
    assert np.mean([fit.cmc_ci[0] < 80 < fit.cmc_ci[1] for fit in fits]) >= 0.88
    assert np.mean([fit.cmc_se for fit in fits]) == pytest.approx(np.std([fit.cmc for fit in fits]), rel=0.3)


@pytest.mark.parametrize("span", [(5, 70), (100, 900)])
def test_there_is_no_cmc_on_one_straight_line(span, tmp_path):
    with pytest.raises(InputError, match="no CMC in this range"):
        fit_cmc(tension_sheet(tmp_path / "t.csv", 0.3, concentrations=np.geomspace(*span, 12)))
