import json

import onnx
import pytest

from edge.models import ALIASES, MODELS

from .readings import FILES, READINGS, take

EXPECTED = json.loads((FILES / "expected.json").read_bytes())


def assert_holds(found, expected, tolerance, place):
    """A later release may add keys, but may not lose or change one."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert key in found, f"{place}.{key} is gone"
            assert_holds(found[key], value, tolerance, f"{place}.{key}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), place
        for index, pair in enumerate(zip(found, expected, strict=True)):
            assert_holds(*pair, tolerance, f"{place}[{index}]")
    elif isinstance(expected, str | bool | None):
        assert found == expected, place
    else:
        assert found == pytest.approx(expected, rel=tolerance), place


@pytest.mark.parametrize("reading", READINGS, ids=lambda reading: reading.__name__)
def test_a_file_of_0_2_0_gives_what_it_gave_then(reading, tmp_path):
    assert_holds(take(reading, tmp_path), EXPECTED[reading.__name__], READINGS[reading], reading.__name__)


@pytest.mark.parametrize("name", ["droplets", "tone", "plants", "cards", "overlaps", "wetting"])
def test_each_kind_of_model_passes_its_check(name):
    spec = (MODELS | ALIASES)[name]
    path = FILES / f"{spec.kind}.onnx"
    metadata = {entry.key: entry.value for entry in onnx.load(path).metadata_props}
    assert metadata["edge_version"] == "1"
    spec.check(path, metadata)
