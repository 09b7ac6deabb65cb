"""A build back end whose wheel only points at the edge under test, so that a release takes seconds."""

import os
import zipfile
from pathlib import Path


def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    name, info = "edge-1-py3-none-any.whl", "edge-1.dist-info"
    scripts = f"edge = {Path('edge/entry').read_text()}\nedge-bench = edge.bench.cli:main\n"
    files = {
        "edge.pth": f"import site; site.addsitedir({os.environ['EDGE_TEST_SITE']!r})\n",
        f"{info}/METADATA": "Metadata-Version: 2.1\nName: edge\nVersion: 1\nProvides-Extra: tensorrt\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": "[console_scripts]\n" + scripts,
        f"{info}/RECORD": "",
    }
    with zipfile.ZipFile(Path(wheel_directory, name), "w") as wheel:
        for path, text in files.items():
            wheel.writestr(path, text)
    return name
