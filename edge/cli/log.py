"""`edge log`."""

import sys
from datetime import datetime, timezone
from pathlib import Path
from typing import Annotated

import typer

from edge.errors import InputError


def log(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="The daemon's log, or a copy of it.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the tables, the map and the report go.")],
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Such as 2026-05-04 or 2026-05-04T06:30; UTC.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Up to, and not including.")] = None,
    bins: Annotated[bool, typer.Option("--bins", help="Also write every bin of every spectrum.")] = False,
    openings: Annotated[
        bool,
        typer.Option("--openings", help="Also write every opening of every nozzle, as a table and maps."),
    ] = False,
    rated_l_min: Annotated[
        float | None, typer.Option(metavar="X", help="Each nozzle's rated flow, in place of the logged one.")
    ] = None,
    rated_bar: Annotated[
        float | None,
        typer.Option(metavar="X", help="The pressure of that rating, in place of the logged one."),
    ] = None,
) -> None:
    """Turn the daemon's log into tables, a map of what was sprayed, and a report."""
    from edge.records.applied.boom import Rating
    from edge.records.applied.sections import headline, notices
    from edge.records.export import export_log

    for option, value in (("--rated-l-min", rated_l_min), ("--rated-bar", rated_bar)):
        if value is not None and not 0.001 <= value <= 1000:
            raise InputError(f"{option} {value:g}: give a number from 0.001 to 1000")
    span = _utc("--since", since) or datetime.min, _utc("--until", until) or datetime.max
    export = export_log(folder, out, *span, bins, openings, Rating(rated_l_min, rated_bar))
    for (pipeline, origin), shift in export.shifts.items():
        figures = ", ".join(f"{label.lower()} {text}" for label, text in headline(shift).items())
        print(f"{pipeline} ({origin}): {figures}", *notices(shift), sep="\n  ")
    for (pipeline, origin), history in export.cards.items():
        print(f"{pipeline} ({origin}): cards {history.count:,}")
    for (pipeline, origin), summary in export.summaries.items():
        counts = f"histograms {summary.histograms:,}, alarms raised {summary.raised.total():,}"
        print(f"{pipeline} ({origin}): {counts}")
    print(f"Wrote {', '.join(export.files)} to {out}")
    for kind, texts in (("warning", export.warnings), ("error", export.errors)):
        for text in texts:
            print(f"{kind}: {text}", file=sys.stderr)
    if export.errors:
        raise typer.Exit(InputError.exit_status)


def _utc(option: str, text: str | None) -> datetime | None:
    if text is None:
        return None
    try:
        # Python 3.10 does not take the Z.
        moment = datetime.fromisoformat(text.strip().replace("Z", "+00:00"))
        return moment.astimezone(timezone.utc).replace(tzinfo=None) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        raise InputError(
            f"{option} {text}: give a time such as 2026-05-04, 2026-05-04T06:30 or 2026-05-04T06:30+02:00"
        ) from None
