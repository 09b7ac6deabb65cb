"""A report: one HTML file with no scripts, which can be mailed, opened offline and printed."""

import base64
from collections.abc import Iterable, Sequence
from datetime import datetime
from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined

from edge.reporting.pictures import fit_pictures, without_pictures
from edge.reporting.section import MAX_UNBROKEN_CHARS
from edge.reporting.section import FigureTable as FigureTable
from edge.reporting.section import Picture as Picture
from edge.reporting.section import Rows as Rows
from edge.reporting.section import Section as Section
from edge.reporting.section import Wording as Wording
from edge.reporting.words import Entry

# Pictures are made smaller to keep a report within this, so that it can be mailed.
MAX_REPORT_BYTES = 4_900_000

# One for all reports, so that each template is compiled once.
TEMPLATES = Environment(
    loader=PackageLoader("edge.reporting", ""),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters.update(
    data_url=lambda jpeg: "data:image/jpeg;base64," + base64.b64encode(jpeg).decode(),
    rows=Rows.of,
    formatted=format,
)
TEMPLATES.tests.update(long=lambda text: len(text) > MAX_UNBROKEN_CHARS)


def render_page(
    wording: Wording,
    sections: Iterable[Section],
    errors: Sequence[str] = (),
    warnings: Sequence[str] = (),
    subject: str | None = None,
    note: str = "",
    error_lead: str = "Not measured",
) -> str:
    """`subject` follows the title, and `note` the date."""
    sections = list(sections) or [Section("No results", {})]
    # The verdicts are added up in the first section, or in the second where the first has one of its own.
    tally_at = int(bool(sections[0].verdict))
    judged = {
        number: each.verdict
        for number, each in enumerate(sections)
        if number and each.verdict and not each.verdict.get("excluded")
    }
    # By reason, the numbers of the sections that have it.
    flagged: dict[str, list[int]] = {}
    for number, verdict in judged.items():
        for reason in verdict["reasons"]:
            flagged.setdefault(reason, []).append(number)

    def render(shown: Iterable[Section]) -> str:
        return TEMPLATES.get_template("report.html.j2").render(
            wording=wording,
            subject=subject,
            written=f"{datetime.now().astimezone():%Y-%m-%d %H:%M %Z} by edge {version('edge')}",
            note=note,
            notices=[("error", error_lead, text) for text in errors]
            + [("warning", "Warning", text) for text in warnings],
            tally_at=tally_at,
            judged=judged,
            flagged=flagged,
            numbers={section.title: number for number, section in enumerate(sections)},
            sections=list(shown),
        )

    text_bytes = len(render(map(without_pictures, sections)).encode(errors="replace"))
    # Base64 takes four bytes for three.
    return render(fit_pictures(sections, (MAX_REPORT_BYTES - text_bytes) * 3 / 4))


def render_report(summary: Entry, sections: Iterable[Section], wording: Wording) -> str:
    """The page that goes with a summary.json, ending with its settings."""
    learned = {each["source"]: _formatted(each["learned"]) for each in summary["recordings"]}
    used: dict[str, FigureTable | Rows] = {"Options": {"": _formatted(summary["settings"])}}
    if len(learned) == 1:
        used["Used"] = {"": learned.popitem()[1]}
    elif any(learned.values()):
        used["Used for each recording"] = Rows.by_name("Recording", learned)
    return render_page(
        wording,
        [*sections, Section("Settings", used)],
        summary["errors"],
        summary["warnings"],
        summary["source"],
        "The same figures are in summary.json.",
    )


def _formatted(settings: Entry) -> dict[str, str]:
    return {
        name: f"{value:.5g}" if isinstance(value, float) else str(value)
        for name, value in settings.items()
        if value is not None
    }
