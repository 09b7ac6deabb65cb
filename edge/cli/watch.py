"""`edge watch`: prints what the daemon publishes."""

import contextlib
import json
import math
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edge.errors import InputError

if TYPE_CHECKING:
    from edge.client import Client, Message

_SILENCE_S = 3.0
_MAX_AGE_S = 1.0


def watch(
    endpoint: Annotated[str, typer.Argument(help="Where the daemon publishes.")] = "tcp://127.0.0.1:5556",
    topic: Annotated[list[str] | None, typer.Option(help="Only this topic; may be repeated.")] = None,
    pipeline: Annotated[str | None, typer.Option(metavar="NAME", help="Only this pipeline.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print whole messages, one a line.")] = False,
    count: Annotated[int | None, typer.Option(min=1, help="Stop after this many messages.")] = None,
    server_key: Annotated[Path | None, typer.Option(metavar="FILE", help="The daemon's .key file.")] = None,
    key: Annotated[Path | None, typer.Option(metavar="FILE", help="This client's .key_secret file.")] = None,
) -> None:
    """Print a running daemon's spectra, alarms and status."""
    from edge.client import Client
    from edge.messages import TOPICS

    if unknown := set(topic or ()) - set(TOPICS):
        raise InputError(f"--topic {unknown.pop()}: choose from {', '.join(TOPICS)}")
    topics = topic or [name for name in TOPICS if name not in ("detections", "targets")]
    with (
        Client(endpoint, topics, _MAX_AGE_S, server_key=server_key, key=key) as client,
        contextlib.suppress(KeyboardInterrupt),
    ):
        wanted = (each for each in _listen(client, endpoint) if pipeline in (None, each.fields["pipeline"]))
        told, told_s = 0, -math.inf
        for name, fields in islice(wanted, count):
            typer.echo(json.dumps({"topic": name, **fields}) if as_json else _line(name, fields))
            if (missed := client.missed.total()) > told and time.monotonic() > told_s + _SILENCE_S:
                typer.echo(f"{missed} messages missed so far", err=True)
                told, told_s = missed, time.monotonic()


def _listen(client: "Client", endpoint: str) -> "Iterator[Message]":
    while True:
        message = client.receive(_SILENCE_S)
        if message is None:
            typer.echo(
                f"waiting for messages from {endpoint} (with CURVE, check --server-key and --key)", err=True
            )
            message = client.receive()
        assert message
        yield message


def _line(topic: str, fields: dict[str, Any]) -> str:
    clock = time.strftime("%H:%M:%S", time.localtime(fields["t_publish_ns"] / 1e9))
    line = f"{clock} {fields['pipeline']} ({fields['origin']})  {_DESCRIBE[topic](fields)}"
    # A file's name must not be able to steer the terminal.
    return "".join(letter if letter.isprintable() else "?" for letter in line)


def _histogram(fields: dict[str, Any]) -> str:
    kind = "flux" if fields["flux"] else "spatial"
    parts = [f"{fields['recording']}:"] if fields["recording"] else []
    if spectrum := fields[kind]:
        parts.append(
            "{kind} Dv10/50/90 {dv10_um:.0f}/{dv50_um:.0f}/{dv90_um:.0f} µm "
            "(Dv50 {dv50_ci_um[0]:.0f} to {dv50_ci_um[1]:.0f}), V100 {bound}{v100_pct:.1f}%, "
            "{size_class} ({class_basis}), {droplets} droplets".format(
                kind=kind, bound="≥" * spectrum["v100_lower_bound"], **spectrum
            )
        )
    else:
        parts.append("no spectrum")
    parts.append(f"in {fields['window_s']:.2g} s")
    if not fields["valid"]:
        parts.append(f" NOT VALID: {', '.join(fields['reasons'])}")
    return " ".join(parts)


def _status(fields: dict[str, Any]) -> str:
    text = "{state}: {frames_processed} frames processed, {frames_dropped} dropped".format(**fields)
    text += f"  {fields['camera_fault']}" if fields.get("camera_fault") else ""
    return text + (f"  ALARMS: {', '.join(fields['alarms'])}" if fields["alarms"] else "")


def _alarm(fields: dict[str, Any]) -> str:
    return f"ALARM {fields['alarm']} {'raised' if fields['active'] else 'cleared'}. {fields['text']}"


def _card(fields: dict[str, Any]) -> str:
    text = "card {card}: {coverage_pct:.1f}% covered".format(**fields)
    if not fields["valid"]:
        return f"{text}  SIZES NOT VALID: {', '.join(fields['reasons'])}"
    text += ", {stains_per_cm2:.1f} stains a cm², {litres_per_ha:.1f} L/ha".format(**fields)
    sizes = ", Dv10/50/90 {dv10_um:.0f}/{dv50_um:.0f}/{dv90_um:.0f} µm"
    return text + (sizes.format(**fields) if fields["spectrum"] else "")


def _detections(fields: dict[str, Any]) -> str:
    last = fields["first_frame"] + fields["frames"] - 1
    return f"frames {fields['first_frame']} to {last}: {len(fields['frame'])} detections"


def _wetting(fields: dict[str, Any]) -> str:
    key, unit = ("px", "{:.0f} px") if fields["area_mm2"] is None else ("mm2", "{:.2f} mm²")
    figures = {
        f"area_{key}": unit,
        f"max_area_{key}": f"drop {fields['drop']}: largest {unit}",
        "lifetime_s": "wet for " + "≥" * bool(fields["lifetime_lower_bound"]) + "{:.1f} s",
    }
    parts = [text.format(fields[name]) for name, text in figures.items() if fields[name] is not None]
    reasons = f"  ({', '.join(fields['reasons'])})" if fields["reasons"] else ""
    return ", ".join([fields["state"], *parts]) + reasons


def _targets(fields: dict[str, Any]) -> str:
    speed = "speed unknown" if fields["speed_m_s"] is None else f"{fields['speed_m_s']:.2f} m/s"
    nozzles = " ".join(map(str, sorted(set(fields["nozzle"])))) or "none"
    plan = f"CLOSED: {fields['closed']}" if fields["closed"] else f"nozzles to open: {nozzles}"
    return "{mode}, {0}, {seen_pct:.0f}% of the view seen well, {late} late, {1}".format(
        speed, plan, **fields
    )


_DESCRIBE = {
    "targets": _targets,
    "wetting": _wetting,
    "histogram": _histogram,
    "status": _status,
    "alarm": _alarm,
    "card": _card,
    "detections": _detections,
}
