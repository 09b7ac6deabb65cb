"""The summary and the report of a batch of plants."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from edge.reporting import words
from edge.reporting.page import Rows, Section, Wording
from edge.reporting.plot import MAX_BARS, BarChart, Bars
from edge.reporting.words import UNKNOWN, Entry
from edge.tasks.plants.batch.results import PlantResults
from edge.tasks.plants.crop_fit import Evidence
from edge.tasks.plants.reasons import MISFIT_REASONS, REASONS
from edge.tasks.plants.validity import verdict
from edge.tasks.study import Measured, Study
from edge.tasks.tidy import Figure, TidyTable

_NOTE = (
    "In a sequence each tracked plant counts once, and in stills each box. Without a crop model, plants that "
    "touch count as one. Cover is the share of the ground under any living plant."
)


def _cover_stands(entry: Entry) -> bool:
    """It needs neither a crop model nor the motion."""
    return set(entry.get("reasons", ())) <= {*MISFIT_REASONS, "motion_not_followed"}


class PlantStudy(Study):
    RESULTS = PlantResults
    WORDING = Wording("Plant report", "The count can be trusted.", REASONS)
    TIDY = TidyTable(
        figures=(
            Figure("plants", "Plants", is_main=True),
            Figure("cover_pct", "Cover", "%", is_main=True, stands=_cover_stands),
        ),
        has_rows_by_picture=True,
    )

    def complete(self, recording: Measured) -> None:
        fit = Evidence(*recording.kept["fit"].tolist())
        recording.summary.update(verdict(recording.kept["sums"], fit, recording.footage))
        # One picture holds too few plants to judge a model by, so each takes the judgement of them all.
        shared = verdict({}, fit, recording.footage)["reasons"]
        for picture in recording.summary["pictures"]:
            picture["reasons"] += shared
            picture["valid"] = not picture["reasons"]

    def summarise(self, recordings: list[Measured]) -> Entry:
        entries = [each.summary for each in recordings]
        reasons = [reason for reason in REASONS if any(reason in each["reasons"] for each in entries)]
        totals = {key: sum(each[key] for each in entries) for key in ("frames", "plants")}
        return totals | {"valid": not reasons, "reasons": reasons}

    def sections(self, summary: Entry, recordings: list[Measured], folder: Path) -> Iterator[Section]:
        entries = summary["recordings"]
        if len(entries) > 1:
            rows = {
                each["source"]: words.labels(each)
                | _headline(each)
                | {"Valid": "yes" if each["valid"] else "no"}
                for each in entries
            }
            chart = _counts("Plants by recording", {each["source"]: each["plants"] for each in entries})
            yield Section("Side by side", {"Figures": Rows.by_name("Recording", rows)}, [chart])
        for entry, recording in zip(entries, recordings, strict=True):
            counts = dict(Counter(entry["plants_by_label"]).most_common())
            chart = _counts("Plants by label", counts)
            tables = {
                "Plants by label": {"": {} if chart else {label: f"{n:,}" for label, n in counts.items()}},
                "Recording": {"": words.recording_figures(entry) | _motion(entry)},
            }
            yield Section(
                entry["source"],
                tables,
                [chart],
                verdict=entry,
                galleries=recording.galleries,
                note=_NOTE,
                headline=_headline(entry),
            )

    @staticmethod
    def lines(summary: Entry) -> Iterator[str]:
        for entry in summary["recordings"]:
            yield words.headline(entry, "plants")
            figures = {"Cover": _headline(entry)["Cover"], "Frame rate": entry["fps_note"], **_motion(entry)}
            yield from (f"  {name}: {text}" for name, text in figures.items())
            yield from (f"  Not valid: {REASONS[reason]}" for reason in entry["reasons"])


def _headline(entry: Entry) -> dict[str, str]:
    cover = UNKNOWN if entry["cover_pct"] is None else f"{entry['cover_pct']:.1f}%"
    return {"Plants": f"{entry['plants']:,}", "Cover": cover, "Sightings": f"{entry['sightings']:,}"}


def _counts(title: str, plants: dict[str, int]) -> BarChart | None:
    return BarChart(title, "Plants", [Bars("", plants)], form=",d") if 1 < len(plants) <= MAX_BARS else None


def _motion(entry: Entry) -> dict[str, str]:
    if not (motion := entry["motion"]):
        return {}
    right_px, down_px = motion["travel_px"]
    text = f"{abs(right_px):,.0f} px {'left' if right_px < 0 else 'right'}, "
    text += f"{abs(down_px):,.0f} px {'up' if down_px < 0 else 'down'}"
    if motion["unfollowed_frames"]:
        text += f"; it could not be followed in {words.count(motion['unfollowed_frames'], 'frames')}"
    return {"Picture's motion": text}
