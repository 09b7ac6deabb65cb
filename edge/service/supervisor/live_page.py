"""What the live page is told of a pipeline."""

import base64
import time

from edge.messages import Fields
from edge.service import ipc
from edge.service.supervisor.pipeline import Pipeline

_PREVIEW_STALE_S = 3.0
_FAULTS = {"waiting": "no camera", "restarting": "restarting", "failed": "failed"}


def describe(pipeline: Pipeline, with_pictures: bool) -> Fields:
    """`with_pictures` also asks for the next picture. None is made unless a page keeps asking."""
    status, state = pipeline.status(), pipeline.monitor_state
    picture, result = _with_age(pipeline.preview), _with_age(pipeline.result)
    is_fresh = picture and state.is_running and (picture["age_s"] < _PREVIEW_STALE_S or pipeline.config.watch)
    panel = (result and result["panel"]) or pipeline.task_monitor.panel(state) or {}
    alerts = {name.replace("_", " "): text for name, text in pipeline.alarms.items()}
    if fault := _FAULTS.get(status["state"]):
        alerts = {fault: pipeline.camera_fault or pipeline.stop_cause, **alerts}
    pipeline.preview_wanted |= with_pictures
    return {
        **status,
        "name": pipeline.name,
        "origin": pipeline.origin,
        "alerts": [{"name": name, "text": text} for name, text in alerts.items()],
        "facts": _reported(pipeline) | panel.get("facts", {}),
        "picture": picture if with_pictures and (is_fresh or state.is_finished) else None,
        "result": result if with_pictures else None,
        "panel": panel,
    }


def _with_age(received: tuple[float, ipc.PreviewFrame] | None) -> Fields | None:
    if not received:
        return None
    received_s, (jpeg, fields) = received
    return {**fields, "jpeg": base64.b64encode(jpeg).decode(), "age_s": time.monotonic() - received_s}


def _reported(pipeline: Pipeline) -> dict[str, str]:
    """What the controller says that it is doing."""
    wording = {
        "valve_open": ("Valve", lambda is_open: "open" if is_open else "closed"),
        "pressure_bar": ("Pressure", "{:.1f} bar".format),
        "duty": ("Duty", "{:.0%}".format),
    }
    reported = pipeline.reported
    return {label: word(reported[name].value) for name, (label, word) in wording.items() if name in reported}
