import numpy as np
import pytest

from edge.core.spectrum import build_spectrum


def test_a_spray_of_known_form_gives_its_known_figures():
    # Volume spread evenly from 50 to 450 µm.
    diameter = np.linspace(50, 450, 4001)
    spectrum = build_spectrum(diameter, diameter**-3, (20, 2000))
    np.testing.assert_allclose(
        [spectrum.dv10_um, spectrum.dv50_um, spectrum.dv90_um], [90, 250, 410], rtol=1e-3
    )
    np.testing.assert_allclose(
        [spectrum.v100_pct, spectrum.v150_pct, spectrum.span], [12.5, 25, 1.28], rtol=2e-3
    )
    assert spectrum.d32_um == pytest.approx(400 / np.log(9), rel=1e-3)
    assert sum(spectrum.count) == spectrum.droplets == 4001
    assert sum(spectrum.volume_fraction) == pytest.approx(1)
    assert len(spectrum.edges_um) == len(spectrum.count) + 1
    assert not spectrum.v100_lower_bound


def test_the_mean_diameters_of_two_sizes():
    spectrum = build_spectrum(np.array([100.0, 300.0]), np.array([3.0, 1.0]), (20, 2000))
    found = [spectrum.d10_um, spectrum.d30_um, spectrum.d32_um, spectrum.d43_um]
    assert found == pytest.approx([150, 100 * 7.5 ** (1 / 3), 250, 280])


@pytest.mark.parametrize(("size_um", "exponent"), [(180, 1.8), (520, 3.4)])
def test_a_rosin_rammler_spray_gives_its_parameters(size_um, exponent):
    diameter = size_um * np.random.default_rng(0).weibull(exponent, 50_000)
    spectrum = build_spectrum(diameter, diameter**-3, (1, 5000))
    assert (spectrum.rosin_rammler_um, spectrum.rosin_rammler_n) == pytest.approx(
        (size_um, exponent), rel=0.01
    )
    assert spectrum.rosin_rammler_misfit_pct < 1


def test_two_modes_fit_badly_and_one_size_not_at_all():
    diameter = np.random.default_rng(0).normal([100, 500], 10, (1000, 2)).ravel()
    assert build_spectrum(diameter, diameter**-3, (20, 2000)).rosin_rammler_misfit_pct > 15
    assert build_spectrum(np.full(5, 200.0), np.ones(5), (20, 2000)).rosin_rammler_n is None


def test_thirds_part_the_drops_by_number():
    assert build_spectrum(np.linspace(100, 400, 3000), np.ones(3000), (20, 2000)).thirds_um == pytest.approx(
        (200, 300), rel=1e-3
    )


def test_v100_is_a_lower_bound_when_the_spray_reaches_the_optics_limit():
    assert build_spectrum(np.linspace(60, 400, 500), np.ones(500), (60, 2000)).v100_lower_bound


def test_no_drops_give_no_spectrum():
    assert build_spectrum(np.empty(0), np.empty(0), (60, 2000)) is None


def test_the_interval_covers_the_true_median_19_times_in_20():
    rng = np.random.default_rng(0)
    true = np.exp(5 + 3 * 0.3**2)
    intervals = [
        build_spectrum(rng.lognormal(5, 0.3, 1500), np.ones(1500), (20, 2000)).dv50_ci_um for _ in range(400)
    ]
    assert 0.91 < np.mean([low <= true <= high for low, high in intervals]) < 0.98


@pytest.mark.parametrize("shift", [0.1, 0.5, 0.9])
def test_pooled_droplets_fill_the_same_bins_wherever_their_own_edges_lie(shift):
    diameter_um = np.random.default_rng(0).lognormal(np.log(200), 0.3, 200_000)
    index = np.unique(np.floor(32 * np.log2(diameter_um / 100) + shift), return_inverse=True)[1]
    count = np.bincount(index).astype(float)
    means_um = np.cbrt(np.bincount(index, diameter_um**3) / count)
    pooled = build_spectrum(means_um, count, (30, 1500), count, pooled_octaves=1 / 32)
    singly = build_spectrum(diameter_um, np.ones(len(diameter_um)), (30, 1500))
    assert np.cumsum(pooled.volume_fraction) == pytest.approx(np.cumsum(singly.volume_fraction), abs=0.003)
    assert pooled.count == pytest.approx(singly.count, abs=200) and sum(pooled.count) == len(diameter_um)
