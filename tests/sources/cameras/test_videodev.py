import ctypes
import shutil
import subprocess
from pathlib import Path

import pytest

from edge.sources.cameras import videodev


def expectations():
    """C expressions, with the values that our declarations give them."""

    def members(outer, kind, prefix, offset):
        for name, member in kind._fields_:
            if not name.startswith("_"):
                path, start = prefix + name, offset + getattr(kind, name).offset
                yield f"offsetof(struct {outer}, {path})", start
                is_partial = member in (videodev.v4l2_pix_format, videodev.v4l2_captureparm)
                if not is_partial:
                    yield f"sizeof(((struct {outer} *)0)->{path})", ctypes.sizeof(member)
                if hasattr(member, "_fields_"):
                    yield from members(outer, member, f"{path}.", start)

    for name, value in vars(videodev).items():
        if name.startswith(("V4L2_", "VIDIOC_", "VIDEO_")):
            yield name, value
        elif name.startswith("v4l2_"):
            yield from members(name, value, "", 0)


@pytest.mark.parametrize("compiler", ["cc", "aarch64-linux-gnu-gcc-11"])
def test_declarations_match_the_kernels_header(compiler):
    if not shutil.which(compiler) or not Path("/usr/include/linux/videodev2.h").exists():
        pytest.skip(f"needs {compiler} and the kernel's headers")
    checks = [f'_Static_assert({text} == {value}UL, "{text}");' for text, value in expectations()]
    assert len(checks) > 100
    source = "\n".join(
        ["#include <stddef.h>", "#include <sys/time.h>", "#include <linux/videodev2.h>", *checks]
    )
    command = [compiler, "-fsyntax-only", "-x", "c", "-"]
    result = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
