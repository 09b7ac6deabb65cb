"""Every config, command and Python snippet in the docs, in systemd/ and in the examples' comments."""

import argparse
import contextlib
import importlib.util
import itertools
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from importlib.metadata import metadata
from pathlib import Path
from textwrap import dedent
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import typer
from edge.bench import cli as bench
from edge.bench.writers import write_cine

from edge import client
from edge.cli.main import COMMANDS, build_app, refuse_repeated_options
from edge.config import Config, PipelineConfig, load_config
from edge.controller.config import load_config as load_controller_config
from edge.core.camera_settings import CameraSettings, is_camera
from edge.core.settings import options_of, with_options
from edge.core.spreadsheet import Column, read_sheet
from edge.errors import InputError
from edge.records.reader import LogReader
from edge.settings import TaskSettings
from edge.sources.cameras.factory import _driver
from edge.sources.rendered_cards import photograph, render_card
from edge.sources.scenes import demo_scene
from edge.sources.simulator import SimulatedRecording
from edge.tasks import TASKS

from .service.conftest import start  # noqa: F401
from .test_docs import PAGES, ROOT, prose
from .waiting import wait_for

# The changelog quotes commands of earlier releases.
PAGES = sorted(page for page in PAGES if page.name != "CHANGELOG.md")
OTHER_FILES = sorted(path for path in (*ROOT.glob("systemd/*"), *ROOT.glob("examples/*")) if path.is_file())
PAYLOAD_BYTES_A_SECOND = {"aravis:usb": 400e6, "aravis:gige": 115e6}
# The system's programs would change the machine, so only their syntax is checked. These may be absent here.
SYSTEM_PROGRAMS = {
    "apt",
    "ip",
    "journalctl",
    "sysctl",
    "systemctl",
    "usermod",
    "./subscriber",
    "./controller",
}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def blocks(language):
    return [
        pytest.param(dedent(match[2]), id=f"{page.name}:{text.count(chr(10), 0, match.start()) + 1}")
        for page in PAGES
        for text in [page.read_text(encoding="utf-8")]
        for match in re.finditer(r"^ *```(\w*)\n(.*?)^ *```", text, re.MULTILINE | re.DOTALL)
        if re.fullmatch(language, match[1])
    ]


def spans(pattern):
    """Code within a sentence, a table or a comment."""
    texts = [*map(prose, PAGES), *(path.read_text(encoding="utf-8") for path in OTHER_FILES)]
    found = {" ".join(span.split()) for text in texts for span in re.findall("`([^`]+)`", text)}
    return sorted(span for span in found if re.match(pattern, span))


def test_no_block_is_in_a_language_that_is_not_checked():
    assert not blocks("(?!(sh|toml|python|csv)$).+")


def check_config(text, folder):
    (path := folder / "edge.toml").write_text(text, encoding="utf-8")
    if text.startswith("# controller.toml"):
        load_controller_config(path, {})
        return
    config = load_config(path, {}, {} if "[pipelines" in text else {"source": "simulator"})
    for pipeline in (each for each in config.pipelines.values() if each.has_camera):
        check_address(pipeline.source, pipeline.camera, pipeline.fps)
        if pipeline.camera.size and (payload := PAYLOAD_BYTES_A_SECOND.get(pipeline.source.split("/")[0])):
            assert np.prod(pipeline.camera.size) * (pipeline.fps or 0) <= payload


def check_address(address, settings, fps=None):
    """A driver checks its address and settings when it is made, and opens nothing until it is started."""
    assert is_camera(address)
    try:
        _driver(address, settings, fps)
    except InputError as error:
        assert "is missing: run" in str(error)


@pytest.mark.parametrize(
    "text", [*blocks("toml"), pytest.param((ROOT / "systemd/edge.toml").read_text(), id="edge.toml")]
)
def test_a_config_loads_with_and_without_its_commented_lines(text, tmp_path):
    check_config(text, tmp_path)
    check_config(re.sub(r"(?m)^# ?(?=\[|[\w.]+ = )", "", text), tmp_path)


def test_settings_and_addresses_within_the_text_are_accepted(tmp_path):
    for line in spans(r"[a-z_.]+ = "):
        is_top = line.split()[0].split(".")[0] in Config.model_fields
        start_of_file = "plain_text_off_loopback = true\n" * ("plain_text" not in line)
        table = "[pipelines.a]\n" + "source = 'simulator'\n" * (not line.startswith("source"))
        check_config(start_of_file + table * (not is_top) + line, tmp_path)
    addresses = spans(r"(aravis|csi|v4l2|gst):.|rtsp://|/dev/video")
    assert "aravis:usb" in addresses
    for address in addresses:
        check_address(address, CameraSettings())


@pytest.mark.parametrize("text", blocks("csv"))
def test_a_sheet_is_read(text, tmp_path):
    (tmp_path / "sheet.csv").write_text(text)
    assert not read_sheet(tmp_path / "sheet.csv", {"file": Column(["file"])}).warnings


def simple_commands(script):
    """The words of each, from the program's name on."""
    for line in script.replace("\\\n", " ").splitlines():
        words = shlex.split(re.sub(r"\bsudo (-u \w+ )?", "", line), comments=True)
        for is_command, group in itertools.groupby(words, lambda word: word not in ("&&", "|")):
            if is_command:
                program, *arguments = itertools.dropwhile(re.compile("[A-Z_]+=").match, group)
                yield [re.sub(r".*/bin/", "", program), *arguments]


def parse(command, words):
    """A file that the parser looks for is made."""
    try:
        return command.make_context("edge", list(words)).params
    except typer.BadParameter as error:
        if not (absent := re.search(r"(\w+) '([^/].*)' does not exist", str(error))):
            raise
    path = Path(absent[2])
    path.parent.mkdir(parents=True, exist_ok=True)
    (path.touch if absent[1].lower() == "file" else path.mkdir)()
    return parse(command, words)


def check_edge(program, arguments, is_whole):
    """Within a sentence, a command may leave out arguments, or stand in for them with capitals."""
    app = build_app(arguments) if program == "edge" else bench.app
    command, words = typer.main.get_command(app), list(arguments)
    while words and hasattr(command, "commands") and not words[0].startswith("-"):
        command = command.commands[words.pop(0)]
    known = {"--help", *(name for each in command.params for name in (*each.opts, *each.secondary_opts))}
    assert {word for word in words if word.startswith("--")} <= known
    refuse_repeated_options(app, arguments)
    if "--help" in words or hasattr(command, "commands"):
        return
    try:
        given = parse(command, words)
    except Exception as error:
        is_left_out = re.search(r"Missing|requires an arg", error.format_message())
        assert is_left_out and not is_whole, error.format_message()
        return
    given = {name: value for name, value in given.items() if value is not None}

    def settings(model):
        return {name: given[name] for name in given.keys() & options_of(model).keys()}

    if program == "edge-bench":
        assert set(given.get("suites", ())) <= set(bench.SUITES)
    elif arguments[0] == "run" and is_whole and "config" not in given:
        load_config(None, settings(Config), settings(PipelineConfig))
    elif arguments[0] == "analyze" and given["task"] != "TASK":
        with_options(TaskSettings(), settings(TaskSettings)).check_they_apply()
        batch = TASKS[given["task"]].batch_settings.load()
        with_options(batch(), settings(batch))


def check_example(name, arguments, monkeypatch):
    example = runpy.run_path(str(ROOT / name))
    if "argparse" in example:
        parse = argparse.ArgumentParser.parse_args
        with monkeypatch.context() as patch, pytest.raises(SystemExit) as end:
            patch.setattr(
                argparse.ArgumentParser, "parse_args", lambda own: sys.exit(not parse(own, arguments))
            )
            example["main"]()
        assert not end.value.code
    else:
        assert not arguments


def check_command(program, arguments, monkeypatch, is_whole=True):
    for word in (program, *arguments):
        if named := re.search(r"(?:^|=)((?:systemd|examples|tests|\.ci)/[\w./-]+)", word):
            assert (ROOT / named[1]).exists()
    if program in ("edge", "edge-bench"):
        check_edge(program, arguments, is_whole)
    elif program == "pip":
        extras = re.findall(r"\w+", "".join(re.findall(r"^\.(\[.*\])", "\n".join(arguments), re.MULTILINE)))
        assert arguments[0] == "install" and set(extras) <= set(metadata("edge").get_all("Provides-Extra"))
    elif program == "python" and arguments[0].startswith("examples/"):
        check_example(arguments[0], arguments[1:], monkeypatch)
    elif program in ("python", "python3"):
        # The scripts of `-c` are run with the other snippets.
        assert arguments[0] == "-c" or (arguments[0] == "-m" and importlib.util.find_spec(arguments[1]))
    elif program == "pytest":
        assert "-m" not in arguments or f'"{arguments[-1]}: ' in (ROOT / "pyproject.toml").read_text()
    elif program == "dask":
        with contextlib.suppress(ImportError):
            importlib.import_module(f"distributed.cli.dask_{arguments[0]}").main.make_context(
                "", arguments[1:]
            )
    elif program == "prometheus":
        if shutil.which(program):
            subprocess.run([program, *arguments, "--version"], check=True, capture_output=True)
    elif program == "cc":
        # The examples' own tests compile them.
        assert arguments[0].endswith(("subscriber.c", "controller.c"))
    else:
        assert program in SYSTEM_PROGRAMS or shutil.which(program) or (ROOT / program).is_file()


@pytest.mark.parametrize("script", blocks("sh"))
def test_the_commands_of_a_block_parse(script, monkeypatch):
    subprocess.run(["bash", "-n"], input=script, text=True, check=True)
    for program, *arguments in simple_commands(script):
        check_command(program, arguments, monkeypatch)


@pytest.mark.parametrize(
    "span", spans(r"(sudo (-u \w+ )?|\S+=\S+ |\.venv/bin/)*(edge|edge-bench|pip|pytest|python) ")
)
def test_a_command_within_the_text_parses(span, monkeypatch):
    ((program, *words),) = simple_commands(re.sub(r"(?<= )\[|\](?= |$)", "", span))
    for arguments in itertools.product(*(re.sub("^[A-Z]$", "1", word).split("|") for word in words)):
        check_command(program, list(arguments), monkeypatch, is_whole=False)


def test_the_commands_that_the_unit_runs_and_the_installer_prints_parse():
    text = "\n".join(path.read_text() for path in OTHER_FILES if path.parent.name == "systemd")
    commands = re.findall(rf"(?:/bin/|-u edge )edge ((?:{'|'.join(COMMANDS)})\b[^\"`\n]*)", text)
    assert len(commands) >= 2
    for command in commands:
        check_edge("edge", command.split(), is_whole=True)


def test_each_option_within_the_text_is_some_commands():
    def options(command):
        yield from (name for each in command.params for name in (*each.opts, *each.secondary_opts))
        for each in getattr(command, "commands", {}).values():
            yield from options(each)

    apps = [bench.app, *(build_app([name]) for name in COMMANDS)]
    known = {name for app in apps for name in options(typer.main.get_command(app))}
    # The examples', and Python's and pip's.
    known |= {
        "--help",
        "--system-site-packages",
        *re.findall('"(--[a-z-]+)"', (ROOT / "examples/controller.py").read_text()),
    }
    assert {name for span in spans("--") for name in re.findall(r"--[a-z][\w-]*", span)} - known == set()


@pytest.mark.parametrize(
    "wrong",
    [
        "edge analyse cards a --out b",
        "edge analyze cards a --out b --dpi many",
        "edge analyze wetting a --out b --card-mm 76x26",
        "edge analyze cards a",
        "edge run --sauce 0",
        "edge run --task cards",
        "edge-bench speed",
        "pip install '.[gpu]'",
        "python examples/controller.py row --obey all",
    ],
)
def test_a_wrong_command_would_be_caught(wrong, monkeypatch):
    with pytest.raises((AssertionError, KeyError, InputError)):
        check_command(wrong.split()[0], shlex.split(wrong)[1:], monkeypatch)


SNIPPETS = [
    *blocks("python"),
    *(
        pytest.param(words[2], id=block.id)
        for block in blocks("sh")
        for words in simple_commands(block.values[0])
        if words[:2] == ["python", "-c"]
    ),
]
NEEDS_A_DAEMON = re.compile("edge.client|edge.valves|LogReader")


@pytest.mark.parametrize("code", [each for each in SNIPPETS if not NEEDS_A_DAEMON.search(each.values[0])])
def test_a_snippet_runs(code, tmp_path):
    if "edge.training" in code:
        pytest.importorskip("torch")
    card = render_card(seed=1, coverage=0.1, dpi=150, card_mm=(76, 26))
    if ".cine" in code:
        scene = replace(demo_scene(), width=256, height=256)
        write_cine(tmp_path / "spray.cine", np.stack(list(SimulatedRecording(scene, 100).frames())))
    if ".jpg" in code:
        cv2.imwrite("IMG_0412.jpg", photograph(card, seed=1).picture)
    exec(code, {"card_bgr": card.picture})


def test_the_snippets_that_need_a_daemon_run(start, tmp_path, monkeypatch):  # noqa: F811
    (config := tmp_path / "edge.toml").write_text(
        f"control = 'ipc://{tmp_path}/control'\nlog.folder = 'log'\n"
        "pipelines.left = { source = 'simulator', fps = 100, histogram.period_s = 0.5 }"
    )
    daemon = start(config)
    daemon.until("histogram")
    wait_for(lambda: any(tmp_path.glob("log/*")) and any(LogReader(tmp_path / "log")))
    places = {
        "tcp://127.0.0.1:5556": daemon.endpoint,
        "tcp://127.0.0.1:5557": f"ipc://{tmp_path}/control",
        "/var/lib/edge/log": str(tmp_path / "log"),
    }
    # One message, in place of all that will ever come.
    monkeypatch.setattr(client.Client, "__iter__", lambda own: iter([own.receive(90)]))
    plan = {"pipeline": "row", "origin": "live", "run_id": "a", "seq": 0, "t_expires_ns": 2}
    message = SimpleNamespace(fields=plan | {"nozzle": [0], "t_open_ns": [0], "t_close_ns": [1]})
    with client.Control(places["tcp://127.0.0.1:5557"], 90) as control:
        for code in (each.values[0] for each in SNIPPETS if NEEDS_A_DAEMON.search(each.values[0])):
            moved = re.sub("|".join(places), lambda match: places[match[0]], code)
            exec(moved, {"control": control, "message": message, "time": time})
    daemon.status("left", valve_open=False)
