"""`--sheet`: which input a row means, its settings and its labels. Plants is the quickest task."""

import cv2
import numpy as np
import pytest
from openpyxl import Workbook

import edge
from edge.errors import InputError
from edge.sources.rendered_cards import render_card


@pytest.fixture
def study(tmp_path, plant_model, field):
    """Makes files, of which only the third has no plant, and measures them under a sheet."""

    def run(files, text, inputs=(".",), **options):
        for count, name in enumerate(files.split("|"), 1):
            frame = np.full((120, 160, 3), 90, np.uint8) if count == 3 else field(count)[-1]
            (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            np.save(path, field(count + 1)[..., ::-1]) if path.suffix == ".npy" else cv2.imwrite(
                str(path), frame
            )
        (tmp_path / "sheet.csv").write_text(text, encoding="utf-8")
        paths = [tmp_path / name for name in inputs]
        return edge.analyze(paths, task="plants", model=plant_model, sheet=tmp_path / "sheet.csv", **options)

    return run


def columns(result, *names, table="recordings"):
    return list(zip(*(result.tables[table][name].tolist() for name in names), strict=True))


@pytest.mark.parametrize("inputs", [["."], []])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("mon/Low 0.5.npy", "tue/Düse.npy"),
        ("LOW 0.5", "du\u0308se.NPY"),
        (r"D:\trial\mon\Low 0.5.npy", r"..\old name\Düse"),
        ("mon", "./tue/"),
    ],
)
def test_a_row_finds_its_file_however_it_is_named(study, first, second, inputs):
    result = study("mon/Low 0.5.npy|tue/Düse.npy", f"file,plot\n{second},B\n{first},A", inputs)
    assert columns(result, "source", "plot", "frames") == [("Düse.npy", "B", 3), ("Low 0.5.npy", "A", 2)]
    assert not result["warnings"] + result["errors"]


def test_a_column_of_folders_tells_namesakes_apart(study):
    result = study("mon/1.png|tue/1.png", "folder,photo,day\ntue,1,2\nmon,1,1", [])
    assert columns(result, "source", "day") == [("tue/1.png", 2), ("mon/1.png", 1)]


def test_a_missing_file_never_takes_its_namesakes_place(study):
    result = study("mon/b.npy|tue/a.npy", "file,day\nmon/a.npy,1\nmon/b.npy,1")
    assert columns(result, "source", "outcome") == [
        ("mon/a.npy", "lost"),
        ("b.npy", "measured"),
        ("a.npy", "measured"),
    ]
    assert "row 2" in result["errors"][0] and "no row for a.npy" in result["warnings"][0]


def test_a_clip_is_not_mistaken_for_a_folder_of_its_name(study, tmp_path):
    (tmp_path / "leaf").mkdir()
    (tmp_path / "leaf/area.csv").touch()
    result = study("leaf.npy|clips/run/run.npy", "clip,dose\nleaf,1\nrun,2", ["clips"])
    assert columns(result, "source", "dose") == [("leaf.npy", 1), ("run.npy", 2)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,x\na,1", r"row 2.*could be .*mon/a\.npy or .*tue/a\.npy"),
        ("file,x\nmon/a.npy,1\n./mon/A,2", "row 3.*twice"),
        ("file,x\nz,1", "row 2.*no such input as 'z'"),
        ("plot,x\nz,1", "no row has the headings"),
        ("file,fps\nmon/a,-3", "row 2, column fps: .*greater than 0"),
        ("file,fps\nmon/a,fast", "row 2, column fps: 'fast' is not a plain number"),
        ("file,fps\nmon/a,#REF!", "row 2, column fps: it holds the error #REF!"),
        ("file,model\nmon/a,XR 11003", "row 2, column model: there is no file XR 11003.*another heading"),
        ("file,fps\n1.png,30", "row 2.*name their folder"),
        ("file,exclude\nmon,yes\ntue,x\nrow,1", "leaves out every input"),
    ],
)
def test_a_bad_sheet_is_refused_before_measuring(study, text, cause):
    with pytest.raises(InputError, match=f"sheet.csv: .*{cause}"):
        study("mon/a.npy|tue/a.npy|row/1.png|row/2.png", text, progress=lambda *_: pytest.fail("measured"))


def test_each_input_has_its_own_settings_over_the_commands(study, tmp_path):
    cv2.imwrite(str(tmp_path / ".half.png"), np.tri(120, 160, -70, np.uint8))
    text = "File;Frame rate (Hz);mask\na;12,5;\nb;;.half.png\nrow;;"
    result = study("a.npy|b.npy|row/1.png|row/2.png", text, fps=30)
    assert columns(result, "source", "fps") == [("a.npy", 12.5), ("b.npy", 30), ("row", 30)]
    assert set(result.tables["detections"]["source"]) == {"a.npy", "2.png"}


def test_stills_with_other_settings_are_measured_apart(study):
    result = study("plots/1.png|plots/2.png|plots/4.png", "file,roi\n1,\n2,100 0 60 120\n4,")
    assert [(each["source"], each["frames"]) for each in result["recordings"]] == [
        ("plots", 2),
        ("plots (2)", 1),
    ]
    assert columns(result, "source", "plants") == [("1.png", 1), ("2.png", 0), ("4.png", 0)]


def test_a_rate_in_its_row_makes_only_that_folder_a_sequence(study):
    result = study("row/1.png|row/2.png|row/rig.jpg|plots/1.png", "file,fps\nrow,25\nplots,")
    assert [(each["stills"], each["frames"]) for each in result["recordings"]] == [(False, 2), (True, 1)]
    assert "rig.jpg" in result["warnings"][0]


def test_labels_keep_their_headings_and_stay_text(study, tmp_path):
    text = 'file;"Height, cm";plot;=note;valid\n1.png;-2,5;007;=1+1;ja\n2;10;8;<b>;\n3;n/a;9;;'
    result = study("1.png|2.png|3.png", text, out=tmp_path / "out", group_by="Height, cm,=note")
    header, first, *_ = (tmp_path / "out/recordings.csv").read_text().splitlines()
    assert header.startswith('source,"Height, cm",plot,\'=note,sheet_valid,plants,')
    assert first.startswith("1.png,-2.5,007,'=1+1,ja,1,")
    assert columns(result, "plants") == [(1,), (1,), (0,)]
    assert np.isnan(result.tables["groups"]["Height, cm"]).sum() == 1
    assert "&lt;b&gt;" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_what_is_lost_or_excluded_is_a_row_and_no_error(study, tmp_path):
    for name in ("broken.npy", "broken.png"):
        (tmp_path / name).write_text("junk")
    rows = "1.png,A,", "2.png,A,rain", ",A,", "lost,A,", "broken.npy,A,yes", "broken.png,A,x", "3.png,A,no"
    result = study("1.png|2.png|3.png", "\n".join(["file,plot,Exclude", *rows]), group_by="plot")
    assert not result["errors"] + result["warnings"]
    outcomes = "measured excluded lost lost excluded excluded measured"
    assert " ".join(result.tables["recordings"]["outcome"]) == outcomes
    assert np.nansum(result.tables["recordings"]["plants"]) == 1
    assert columns(result, "n", "n_excluded", "n_lost", "plants_mean", table="groups") == [(2, 3, 2, 0.5)]


def test_ordinary_words_do_not_take_a_row_out(study):
    result = study("1.png|2.png", "vigour,file,missing\nlow,1,0\naverage,2,3\nAverage,,1.5\nTotal,2,3", [])
    assert columns(result, "vigour", "outcome") == [("low", "measured"), ("average", "measured")]


def test_options_give_labels_as_a_sheet_does(study):
    text = "file,nozzle,Distance (cm)\nb,,50\na,C,20"
    result = study("a.npy|b.npy", text, nozzle=["A", "B"], pressure_bar=3, group_by="nozzle,pressure")
    assert columns(result, "nozzle", "pressure_bar", "n", table="groups") == [("B", 3, 1), ("C", 3, 1)]
    assert [each["conditions"]["distance_mm"] for each in result["recordings"]] == pytest.approx([500, 200])


def test_a_canopy_trial_from_a_workbook(analyze, tmp_path):
    book = Workbook()
    book.active.append(["Orchard, June"])
    book.active.append(["Treatment", "Position", "Photo", "dpi"])
    for seed, (coverage, dpi) in enumerate([(0.05, 300), (0.35, 300), (0.1, 400), (None, 300)]):
        if coverage:
            cv2.imwrite(str(tmp_path / f"{seed}.png"), render_card(seed, coverage, dpi, (30, 26)).picture)
        book.active.append(["air" if seed == 0 else "none" if seed == 2 else None, 1 + seed % 2, seed, dpi])
    for cells in ("A3:A4", "A5:A6"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "trial.xlsx")
    run = analyze("cards", "--sheet", tmp_path / "trial.xlsx", "--group-by", "treatment", installed=True)
    assert "taken as lost" in run.stderr and run.summary["trial"] is None
    cards, (air, none) = run.rows("cards.csv"), run.rows("groups.csv")
    assert [(row["Treatment"], row["dpi"], row["outcome"]) for row in cards] == [
        ("air", "300", "measured"),
        ("air", "300", "measured"),
        ("none", "400", "measured"),
        ("none", "", "lost"),
    ]
    # The wet card counts for coverage, but not for sizes.
    assert float(air["coverage_pct_mean"]) == pytest.approx(20, abs=2)
    assert [air[key] for key in ("n", "n_not_valid", "dv50_um_n", "dv50_um_sd")] == ["2", "1", "1", ""]
    assert float(air["pooled_dv50_um"]) == pytest.approx(float(cards[0]["dv50_um"]), rel=0.05)
    assert (none["n"], none["n_lost"]) == ("1", "1") and "none: n 1" in run.stdout
    assert "Coverage by Treatment" in (run.out / "report.html").read_text(encoding="utf-8")
