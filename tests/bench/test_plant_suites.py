import json
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from edge.bench import plants, targets, vegetation, weeds
from edge.bench.field import M_PER_PX, Field, PinholeCamera
from edge.bench.options import Options

from edge.tasks.plants.settings import Nozzle, TargetSettings


def test_a_quick_pass_with_the_right_boxes(tmp_path):
    figures = targets.run(Options(tmp_path, quick=True))["drawn field"]["right boxes"]
    for mode in ("spot", "avoid"):
        assert figures[mode]["targets_covered_pct"] == figures[mode]["edges_within_2_cm_pct"] == 100
    assert figures["spot"]["plant_area_sprayed_pct"] > 99.9
    assert figures["avoid"]["plant_area_sprayed_pct"] == 0


def test_a_quick_pass_over_real_tiles_with_the_strawberry_detector(tmp_path, real_data):
    figures = targets.run(Options(tmp_path, quick=True, data=real_data))["real tiles"]["strawberry detector"]
    assert figures["spot"]["plant_area_sprayed_pct"] > 50 > figures["avoid"]["plant_area_sprayed_pct"]
    assert figures["avoid"]["target_area_sprayed_pct"] > 30


def test_spray_that_lands_3_cm_late_is_scored_so():
    field = Field(np.zeros((round(2 / M_PER_PX), 1)), np.array([[-0.1, 0.5, 0.1, 0.8]]))
    nozzle = Nozzle(forward_m=0, right_m=0, width_m=0.25)
    settings = TargetSettings(mode="spot", margin_m=0, nozzles=[nozzle], open_lag_s=0.03, close_lag_s=0.02)
    sprayer = SimpleNamespace(settings=settings, plans=[(0, {"late": 0})], plants_counted=1)
    doses, score = np.zeros((1, 2000), int), targets.PassScore()
    doses[0, 530:830] = 1
    score.add(sprayer, field, doses, slice(0, 1900), speed_m_s=1)
    figures = score.figures()
    assert (figures["targets"], figures["targets_covered_pct"], figures["edges_within_2_cm_pct"]) == (1, 0, 0)
    assert figures["edge_error_cm_median"] == pytest.approx(3)
    assert figures["plant_area_sprayed_pct"] == pytest.approx(90) == figures["spray_on_target_pct"]


def test_the_timed_row_passes_at_1_m_s(tmp_path):
    frames = plants.render_row(Options(tmp_path), PinholeCamera(), 2)
    shift_px, _ = cv2.phaseCorrelate(*frames[..., 2].astype(np.float32))
    assert shift_px == pytest.approx((0, 1 / 30 / M_PER_PX), abs=0.5)


def test_rates_are_frames_over_seconds(tmp_path, two_second_clock):
    figures = plants.run(Options(tmp_path, quick=True, peers=True))
    assert list(figures["1456x1088"]["fps"].values()) == [6 / 2] * 4
    assert list(figures["batch_fps"].values()) == [6 / 2] * 2 + [60 / 2] * 2
    assert json.loads((tmp_path / "plants" / "summary.json").read_text())["frames"] == 60
    assert set(figures["640x480"]["stage_ms"]) == {"detect", "motion", "link", "targets"}


def test_the_real_field_suites_run(tmp_path, real_data):
    options = Options(tmp_path, quick=True, peers=True, data=real_data)
    beet = vegetation.run(options)["sugar-beet"]
    assert beet["edge"]["plant_boxed_pct"] > 2 * beet["OpenWeedLocator"]["plant_boxed_pct"]
    assert weeds.run(options)["wheat, by the strawberry model"]["crop_sprayed_pct"] == 0
