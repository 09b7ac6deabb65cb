"""`--group-by`, and regrouping what is already measured."""

import json
import shutil

import numpy as np
import pytest

import edge
from edge.core.manifest import MANIFEST_NAME
from edge.core.spectrum import build_spectrum
from edge.errors import InputError
from edge.offline import workers
from edge.offline.groups import choose_headings, summarise_groups
from edge.tasks.droplets.batch.tidy import TIDY

SHEET = "file,Nozzle,Pressure (psi),um_per_px\n" + "".join(
    f"{name},{nozzle},{psi},{scale}\n"
    for name, nozzle, psi, scale in [
        ("a", "A", 58, 20),
        ("b", "A", 29, 40),
        ("c", "A", 29, 30),
        ("d", "B", 29, ""),
    ]
)


@pytest.fixture(scope="module")
def folder(long_clip, tmp_path_factory):
    """Four copies of one spray, and their results in `out`. Only their scales differ."""
    folder = tmp_path_factory.mktemp("study")
    for name in "abcd":
        shutil.copy(long_clip, folder / f"{name}.npy")
    (folder / "runs.csv").write_text(SHEET)
    edge.analyze(
        sheet=folder / "runs.csv", out=folder / "out", fps=2000, group_by="nozzle,pressure", threads=1
    )
    return folder


@pytest.fixture
def measured(monkeypatch):
    names, measure = [], workers.measure_piece
    monkeypatch.setattr(
        workers, "measure_piece", lambda *job: (names.append(job[0].input.name), measure(*job))
    )
    return names


@pytest.fixture
def again(folder, tmp_path):
    """Repeats the study on a copy of its results."""
    shutil.copytree(folder / "out", tmp_path / "out")

    def run(text=SHEET, **options):
        (tmp_path / "runs.csv").write_text(text)
        return edge.analyze(
            folder, tmp_path / "out", sheet=tmp_path / "runs.csv", fps=2000, threads=1, **options
        )

    return run


def tables(out):
    return {name: (out / name).read_bytes() for name in ("detections.csv", "droplets.csv", "recordings.csv")}


def test_groups_average_the_valid_recordings(folder):
    summary = json.loads((folder / "out/summary.json").read_text())
    a, b, c, d = summary["recordings"]
    assert [each["valid"] for each in (a, b, c, d)] == [True, True, True, False]
    assert b["flux"]["dv50_um"] == pytest.approx(2 * a["flux"]["dv50_um"])
    assert a["conditions"]["pressure_bar"] == pytest.approx(4, abs=0.01)
    low, high, other = summary["groups"]
    assert low["labels"] == {"Nozzle": "A", "Pressure (psi)": "29"}
    assert [(each["n"], each["n_not_valid"]) for each in (low, high, other)] == [(2, 0), (1, 0), (0, 1)]
    sizes = [each["flux"]["dv50_um"] for each in (b, c)]
    assert [low[f"flux_dv50_um_{name}"] for name in ("mean", "sd", "cv_pct")] == pytest.approx(
        [np.mean(sizes), np.std(sizes, ddof=1), 100 * np.std(sizes, ddof=1) / np.mean(sizes)]
    )
    assert (folder / "out/groups.csv").read_text().startswith("Nozzle,Pressure (psi),n,")
    assert "Flux Dv50 against Pressure (psi)" in (folder / "out/report.html").read_text(encoding="utf-8")


def test_quantities_in_different_units_make_no_axis(again, tmp_path):
    again("file,pressure,um_per_px\na,3 bar,20\nb,40 psi,40", group_by="pressure")
    assert "Flux Dv50 by pressure" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_a_pooled_spectrum_is_that_of_all_the_droplets_together():
    rng = np.random.default_rng(0)
    samples = [
        rng.lognormal(np.log(um), 0.35, count) for um, count in ((120, 30_000), (300, 4000), (700, 100))
    ]

    def spectrum(diameter_um):
        return build_spectrum(diameter_um, np.ones(len(diameter_um)), (60, 400)).to_dict()

    rows = [{"source": "a", "labels": {"A": "1"}, "flux": spectrum(each)} for each in samples]
    [group], whole = summarise_groups(rows, ["A"], TIDY, []), spectrum(np.concatenate(samples))
    for key in ("edges_um", "count", "dv10_um", "dv50_um", "dv90_um"):
        assert group["pooled"]["flux"][key] == pytest.approx(whole[key], rel=0.015)


def test_spellings_of_a_label_are_one_group_and_numbers_rise():
    labels = [("XR 11003", "10"), ("ai", "2.0"), ("xr11003", "2"), ("XR 11003", "2")]
    rows, warnings = [{"source": "a", "labels": {"N": nozzle, "P": bar}} for nozzle, bar in labels], []
    groups = summarise_groups(rows, ["N", "P"], TIDY, warnings)
    assert [(*each["labels"].values(), each["n"]) for each in groups] == [
        ("XR 11003", "2.0", 2),
        ("XR 11003", "10", 1),
        ("ai", "2.0", 1),
    ]
    assert "'xr11003' as 'XR 11003'" in warnings[0]


def test_numbers_that_are_names_are_not_rounded():
    rows = [{"source": "a", "labels": {"Plot": plot}} for plot in ("1.1", "1.10", "02", "2")]
    assert [each["n"] for each in summarise_groups(rows, ["Plot"], TIDY, [])] == [1, 1, 2]


def test_an_unknown_heading_is_refused_with_the_known_ones():
    with pytest.raises(InputError, match=r"--group-by 'rate'.*are rate \(L/ha\), rate \(mL/min\)"):
        choose_headings("rate", ["rate (L/ha)", "rate (mL/min)"])


def test_regrouping_measures_nothing_again(again, folder, tmp_path, measured):
    for _ in range(2):
        result = again(group_by="nozzle", fan=True)
        assert not measured and result.tables["groups"]["n"].tolist() == [3, 0] and "fan" in result
        assert tables(tmp_path / "out") == tables(folder / "out")
    assert result["wholes"][0]["reasons"] == ["several_sprays"]
    again()
    assert not measured and not (tmp_path / "out/groups.csv").exists()


def test_each_nozzle_has_a_fan_of_its_own(again, tmp_path):
    text = "file,nozzle,position (cm),um_per_px,exclude\na,A,0,20,\nb,A,10,40,\nc,B,0,30,\nd,B,10,30,"
    result = again(text, fan=True, group_by="nozzle")
    first, second = result["wholes"]
    a, b, c, _ = (each["flux"]["dv50_um"] for each in result["recordings"])
    assert result["fan"] is None and first["sources"] == ["a.npy", "b.npy"] and first["valid"]
    assert second["volume_shares"] == pytest.approx([0.5, 0.5])
    assert a < first["flux"]["dv50_um"] < b
    assert result.tables["groups"]["fan_flux_dv50_um"][1] == pytest.approx(c, rel=0.005)
    assert {"whole fan of A", "whole fan of B"} < set(result.tables["bins"]["source"])
    assert "Whole fan of B" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert len(again(text, fan=True, group_by="nozzle,position")["wholes"]) == 2
    assert again(text, fan=True)["fan"]["reasons"] == ["several_sprays"]
    three = again(text.replace("B,0", "A,20").replace("B", "A"), fan=True, group_by="nozzle")
    assert three.tables["groups"]["fan_reasons"].tolist() == ["edges_not_reached"]
    # An excluded repeat leaves the fan whole, and an excluded position does not.
    text = text.replace("B", "A") + "x"
    assert again(text, fan=True)["fan"]["valid"]
    assert again(text.replace("d,A,10", "d,A,5"), fan=True)["fan"]["reasons"] == ["position_missing"]


def test_only_a_row_whose_settings_changed_is_measured_again(again, folder, tmp_path, measured):
    header, *rows = SHEET.replace("29,40", "29,20").splitlines()
    result = again("\n".join([header, *reversed(rows)]))
    assert measured == ["b.npy"]
    drops = result.tables["droplets"]
    assert list(dict.fromkeys(drops["source"])) == ["d.npy", "c.npy", "b.npy", "a.npy"]
    assert np.array_equal(*(drops["diameter_um"][drops["source"] == name] for name in ("a.npy", "b.npy")))
    again()
    assert tables(tmp_path / "out") == tables(folder / "out")


@pytest.mark.parametrize("fault", ["a table is deleted", "a run died while moving its files"])
def test_rows_are_not_taken_from_a_folder_that_is_not_whole(again, folder, tmp_path, measured, fault):
    manifest = json.loads((tmp_path / "out" / MANIFEST_NAME).read_text())
    if "deleted" in fault:
        (tmp_path / "out/droplets.csv").unlink()
    else:
        manifest["commands"]["analyze droplets"]["droplets.csv"].append("0" * 64)
    (tmp_path / "out" / MANIFEST_NAME).write_text(json.dumps(manifest))
    again()
    assert len(measured) == 4 and tables(tmp_path / "out") == tables(folder / "out")


def test_finished_results_are_compared_without_their_footage(analyze, folder, tmp_path):
    for name in ("june", "july"):
        (tmp_path / name).mkdir()
        shutil.copy(folder / "out/summary.json", tmp_path / name)
    run = analyze(
        "droplets", tmp_path / "june", tmp_path / "july/summary.json", "--group-by", "results,nozzle"
    )
    assert [(row["results"], row["Nozzle"], row["n"]) for row in run.rows("groups.csv")] == [
        (month, *rest) for month in ("june", "july") for rest in (("A", "3"), ("B", "0"))
    ]
    assert run.rows("recordings.csv")[0]["source"] == "june/a.npy" and "8 results" in run.stdout
    assert edge.analyze(run.out, group_by="nozzle").tables["groups"]["n"].tolist() == [6, 0]


def test_finished_results_take_new_labels_but_no_new_settings(folder, tmp_path):
    (sheet := tmp_path / "new.csv").write_text("file,day,exclude,um_per_px\na,1,,20\nb,1,x,\nc,2,,\nd,2,,")
    result = edge.analyze(folder / "out", sheet=sheet, group_by="day,nozzle", fps=2000)
    assert [(each["n"], each["n_excluded"]) for each in result["groups"]] == [(1, 1), (1, 0), (0, 0)]
    sheet.write_text("file,um_per_px\na,21")
    for options, cause in [
        ({"sheet": sheet}, "a.npy was not measured with um_per_px 21"),
        ({"fan": True}, "--fan does not apply to finished results"),
        ({"task": "cards"}, "results of the droplets task"),
        ({"out": folder / "out"}, "would change an input"),
    ]:
        with pytest.raises(InputError, match=cause):
            edge.analyze(folder / "out", **options)
