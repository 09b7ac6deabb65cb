import av
import cv2
import numpy as np
import pytest

SPECTRUM_KEYS = {
    *("edges_um", "count", "volume_fraction", "droplets", "dv10_um", "dv50_um", "dv90_um", "dv50_ci_um"),
    *("d32_um", "span", "v100_pct", "v150_pct", "range_um", "size_class", "class_basis"),
}
RECORDING_KEYS = ["frames", "width", "height", "fps", "um_per_px", "flux", "spatial", "valid", "reasons"]


def test_summary(coarse_run):
    summary = coarse_run.summary
    assert (summary["v"], summary["task"]) == (1, "droplets")
    assert [summary[key] for key in RECORDING_KEYS[:5]] == [300, 512, 480, 2000, 22]
    assert summary["flux"].keys() >= SPECTRUM_KEYS and summary["spatial"].keys() >= SPECTRUM_KEYS
    [recording] = summary["recordings"]
    assert all(recording[key] == summary[key] for key in RECORDING_KEYS)
    assert (summary["fps_source"], summary["speeds_plausible"], summary["warnings"]) == ("option", True, [])
    assert f"Dv50 {summary['flux']['dv50_um']:.0f} µm" in coarse_run.stdout
    assert "given by --fps" in coarse_run.stdout
    assert not coarse_run.stderr


def test_rows_lie_on_the_drops_of_their_own_frames(coarse_run, coarse):
    rows = coarse_run.rows()
    assert (
        ",".join(rows[0]) == "source,frame,x_px,y_px,diameter_px,diameter_um,score,in_focus,track,speed_m_s"
    )
    assert {row["source"] for row in rows} == {"coarse.npy"}
    assert len(rows) == coarse_run.summary["sightings"]
    frames = [int(row["frame"]) for row in rows]
    assert frames == sorted(frames) and (frames[0], frames[-1]) == (0, 299)
    gaps_px = [
        np.hypot(truth["x"] - float(row["x_px"]), truth["y"] - float(row["y_px"])).min()
        for row, truth in zip(rows, (coarse.truth[frame] for frame in frames), strict=True)
    ]
    assert np.percentile(gaps_px, 90) < 1.5


def test_one_row_a_droplet(coarse_run):
    tracks = [row["track"] for row in coarse_run.rows("droplets.csv") if row["track"]]
    assert len(tracks) == len(set(tracks)) > 100
    assert len(coarse_run.rows("droplets.csv")) == coarse_run.summary["droplets"]
    assert set(tracks) <= {row["track"] for row in coarse_run.rows()}


def test_without_a_scale_nothing_is_physical(analyze, fine):
    run = analyze("droplets", fine.path, "--fps", 2000)
    summary = run.summary
    for key in ("um_per_px", "flux", "spatial", "speed_by_size", "mean_speed_m_s", "speeds_plausible"):
        assert summary[key] is None
    assert not summary["valid"] and "no_scale" in summary["reasons"]
    for row in run.rows() + run.rows("droplets.csv"):
        assert row["diameter_px"] and row["diameter_um"] == row["speed_m_s"] == ""
    sharp_px = [float(row["diameter_px"]) for row in run.rows() if row["in_focus"] == "1"]
    assert summary["pixel_sizes"]["median_px"] == pytest.approx(np.median(sharp_px), rel=0.2)
    assert "Diameter, px" in (run.out / "report.html").read_text("utf-8")


def test_no_spray_gives_empty_tables_and_no_figures(analyze, tmp_path):
    np.save(tmp_path / "dry.npy", np.random.default_rng(0).normal(180, 2, (40, 96, 128)).astype(np.uint8))
    run = analyze("droplets", tmp_path / "dry.npy", "--um-per-px", 20, "--fps", 2000)
    assert run.summary["flux"] is run.summary["spatial"] is None
    assert "No droplets were seen" in run.stdout
    for table in ("detections.csv", "droplets.csv"):
        [header] = (run.out / table).read_text().splitlines()
        assert header.startswith("source,")


def test_a_playback_rate_is_named_and_its_speeds_flagged(analyze, coarse, tmp_path):
    path = tmp_path / "export.avi"
    with av.open(str(path), "w") as container:
        stream = container.add_stream("ffv1", 30, width=512, height=480, pix_fmt="gray")
        for frame in coarse.frames[:80]:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.array(frame), "gray")))
        container.mux(stream.encode())
    run = analyze("droplets", path, "--um-per-px", 22)
    assert [run.summary[key] for key in ("fps", "fps_source", "speeds_plausible")] == [30, "container", False]
    report = (run.out / "report.html").read_text("utf-8")
    assert all("from the video container" in text for text in (run.stdout, report))
    assert all("give the capture rate with --fps" in text for text in (run.stderr, report))


def test_a_fan_merges_by_flux_and_width(analyze, coarse, fine, coarse_run, tmp_path):
    np.save(tmp_path / "dry.npy", np.random.default_rng(0).normal(180, 2, (40, 480, 512)).astype(np.uint8))

    def merged(*position_mm):
        positions = [word for value in position_mm for word in ("--position-mm", value)]
        inputs = coarse.path, fine.path, tmp_path / "dry.npy"
        return analyze("droplets", *inputs, *coarse.options, "--fan", *positions, "--pressure-bar", 3).summary

    summary = merged(0, 100, 200)
    assert all(summary[key] is None for key in RECORDING_KEYS)
    first, second, dry = summary["recordings"]
    assert first["flux"] == coarse_run.summary["flux"] and dry["flux"] is None
    assert [second["conditions"][key] for key in ("position_mm", "pressure_bar", "nozzle")] == [100, 3, None]
    fan = summary["fan"]
    assert second["flux"]["dv50_um"] < fan["flux"]["dv50_um"] < first["flux"]["dv50_um"]
    assert fan["flux"]["size_class"] and "no_spray" not in fan["reasons"]
    assert merged(0, 10, 400)["fan"]["flux"]["dv50_um"] < 0.9 * fan["flux"]["dv50_um"]


def test_a_fan_with_a_hole_is_not_merged(analyze, fine, tmp_path):
    run = analyze("droplets", fine.path, tmp_path / "absent.npy", *fine.options, "--fan", status=2)
    fan = run.summary["fan"]
    assert fan["flux"] is None and not fan["valid"] and "position_missing" in fan["reasons"]
    assert run.summary["flux"]


def test_a_fan_with_an_untracked_position_is_not_merged(analyze, coarse, fine, tmp_path):
    np.save(tmp_path / "shuffled.npy", np.random.default_rng(0).permutation(coarse.frames))
    summary = analyze("droplets", fine.path, tmp_path / "shuffled.npy", *fine.options, "--fan").summary
    assert [recording["flux"] is None for recording in summary["recordings"]] == [False, True]
    assert summary["fan"]["flux"] is None and "position_without_flux" in summary["fan"]["reasons"]


def test_pairs_are_never_shifted_by_an_unreadable_picture(analyze, coarse, tmp_path):
    for number in range(5):
        cv2.imwrite(str(tmp_path / f"{number}.png"), coarse.frames[number])
    (tmp_path / "1.png").write_text("not a picture")
    run = analyze("droplets", tmp_path, "--pairs", 500, status=2)
    assert "1.png" in run.stderr
    assert not run.files()


def test_the_video_marks_each_frames_own_drops(analyze, coarse, tmp_path):
    # Twelve bits and odd sides, neither of which H.264 players take.
    np.save(tmp_path / "deep.npy", coarse.frames[:40, :477, :511].astype(np.uint16) * 16)
    run = analyze("droplets", tmp_path / "deep.npy", *coarse.options, "--video")
    with av.open(str(run.out / "annotated/deep.npy.mp4")) as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
        pictures = [frame.to_ndarray(format="bgr24").astype(int) for frame in container.decode()]
    assert len(pictures) == 40
    assert 150 < np.median(pictures[0]) < 245
    zoom = pictures[0].shape[1] / 511
    colours = []
    for row in run.rows():
        x, y, diameter = (round(float(row[key]) * zoom) for key in ("x_px", "y_px", "diameter_px"))
        around = pictures[int(row["frame"])][
            max(y - diameter, 0) : y + diameter, max(x - diameter, 0) : x + diameter
        ]
        colours.append(np.ptp(around, axis=2).max(initial=0))
    assert np.percentile(colours, 5) > 40
    blue, green, red = np.moveaxis(pictures[20], 2, 0)
    assert ((blue > green + 10) & (green > red + 10)).sum() > 200, "tracks are drawn"


def test_real_sequence(analyze, real_data):
    run = analyze("droplets", real_data / "spray-sequence", "--fps", 2000, "--um-per-px", 20)
    rows = run.rows()
    assert {(row["source"], int(row["frame"])) for row in rows} == {
        (f"Image{n + 1}.png", n) for n in range(15)
    }
    assert run.summary["flux"] and run.summary["speeds_plausible"]
    assert len(run.rows("droplets.csv")) < len(rows)


def test_real_stills_of_several_rigs(analyze, real_data):
    stills = sorted((real_data / "spray-labelled").glob("*.png"))[:6]
    run = analyze("droplets", real_data / "inkjet", *stills, "--video")
    assert [recording["frames"] for recording in run.summary["recordings"]] == [3, 6]
    sources = {row["source"] for row in run.rows()}
    assert sources == {path.name for path in [*stills, *(real_data / "inkjet").glob("*.jpg")]}
    assert {path.stem for path in (run.out / "annotated").iterdir()} == sources
    assert not any(row["speed_m_s"] for row in run.rows())


def test_real_pairs(analyze, real_data):
    run = analyze("droplets", real_data / "spray-pairs", "--pairs", 20, "--um-per-px", 9.86)
    assert run.summary["frames"] == 8 and run.summary["spatial"]
    assert "20 µs apart" in run.stdout
    assert any(row["speed_m_s"] for row in run.rows())
