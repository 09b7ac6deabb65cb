"""One pass over a log, which writes the tables and the maps, and gathers the report."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from edge.errors import EdgeError, InputError
from edge.records import tables
from edge.records.applied.boom import Rating
from edge.records.applied.files import AppliedFiles
from edge.records.applied.shift import Shift
from edge.records.checks import check_message
from edge.records.page import Source, log_report
from edge.records.reader import LogReader, Record
from edge.records.summary import CardHistory, LogSummary
from edge.reporting.output import GuardedOutput, Output

_DAMAGED_FILES_NAMED = 5
_AS_LOGGED = Rating()

Summaries = dict[Source, LogSummary]


@dataclass(frozen=True)
class Export:
    shifts: dict[Source, Shift]
    summaries: Summaries
    cards: dict[Source, CardHistory]
    files: list[str]
    errors: list[str]
    warnings: list[str]


def export_log(
    folder: Path,
    out: Path,
    since: datetime,
    until: datetime,
    bins: bool,
    openings: bool = False,
    rating: Rating = _AS_LOGGED,
) -> Export:
    """`since` and `until` are in UTC, without a time zone."""
    reader = LogReader(folder, check_message)
    records = (each for each in reader if since <= tables.utc(each.message["t_publish_ns"]) < until)
    try:
        names = ["histograms.csv", "alarms.csv", "report.html", *["bins.csv"] * bins]
        with GuardedOutput(out, "log", names, reader.files) as output:
            shifts, summaries, cards = _write_files(records, output, bins, openings, rating)
            if not (shifts or summaries or cards):
                narrowed = (since, until) != (datetime.min, datetime.max)
                cause = (
                    "no record lies within --since and --until" if narrowed else "it holds no whole record"
                )
                raise reader.errors[0] if reader.errors else InputError(f"{folder}: {cause}")
            errors, warnings = list(map(str, reader.errors)), list(_warnings(reader, summaries))
            page = log_report(shifts, summaries, cards, errors, warnings)
            output.stage("report.html").write_text(page, encoding="utf-8", errors="replace")
            output.commit()
    except OSError as error:
        raise EdgeError(f"--out {out}: {error.strerror}") from None
    return Export(shifts, summaries, cards, output.names, errors, warnings)


def _write_files(
    records: Iterator[Record], output: Output, bins: bool, openings: bool, rating: Rating
) -> tuple[dict[Source, Shift], Summaries, dict[Source, CardHistory]]:
    files = [
        ("histogram", "histograms.csv", tables.histogram_rows),
        ("alarm", "alarms.csv", tables.alarm_rows),
        ("card", "cards.csv", tables.card_rows),
    ]
    files += [("histogram", "bins.csv", tables.bin_rows)] * bins
    writers = {name: tables.RowWriter(output, name) for topic, name, _ in files if topic != "card"}
    applied = AppliedFiles(output, openings)
    shifts: dict[Source, Shift] = defaultdict(lambda: Shift(applied, rating))
    summaries: Summaries = defaultdict(LogSummary)
    cards: dict[Source, CardHistory] = defaultdict(CardHistory)
    for topic, message in records:
        source = message["pipeline"], message["origin"]
        if topic == "boom":
            shifts[source].add(message)
        elif topic == "histogram":
            summaries[source].add_histogram(message)
        elif topic == "alarm":
            summaries[source].add_alarm(message)
        elif topic == "card":
            if not cards:
                writers["cards.csv"] = tables.RowWriter(output, "cards.csv")
            cards[source].add(message)
        for its_topic, name, rows in files:
            for row in rows(message) if topic == its_topic else ():
                writers[name].add(row)
    for writer in writers.values():
        writer.flush()
    for shift in shifts.values():
        shift.finish()
    applied.finish()
    return dict(sorted(shifts.items())), dict(sorted(summaries.items())), dict(sorted(cards.items()))


def _warnings(reader: LogReader, summaries: Summaries) -> Iterator[str]:
    if skipped := reader.skipped_bytes:
        names = ", ".join(path.name for path in list(skipped)[:_DAMAGED_FILES_NAMED])
        names += " and other files" * (len(skipped) > _DAMAGED_FILES_NAMED)
        yield (
            f"{sum(skipped.values()):,} bytes in {names} are no whole record, "
            "as after a power cut, and were passed over"
        )
    for (pipeline, _), summary in summaries.items():
        if summary.missing:
            yield f"{pipeline}: {summary.missing:,} of its messages are missing between those in the log"
