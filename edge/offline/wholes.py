"""The fans, swaths or dose series that a study's results make up. No two nozzles or treatments share one."""

from collections import defaultdict

from edge.core.spreadsheet import some_of
from edge.offline.groups import members_of
from edge.offline.study_tables import write_labelled
from edge.reporting.output import Output
from edge.reporting.summary import plain_json
from edge.reporting.words import Entry
from edge.tasks.study import Study
from edge.tasks.tidy import outcome_of


def summarise_wholes(rows: list[Entry], by: list[str], study: Study, all_read: bool, output: Output) -> Entry:
    """Keys for the summary. Where the groups leave only one whole, it is also under its task's own key."""
    placed = [row for row in rows if study.place_of(row) is not None]
    headings = [heading for heading in by if not _names_places(heading, placed, study)]
    parts = [
        (labels, members)
        for labels, group in members_of(rows, headings, [])
        if (members := [row for row in group if study.place_of(row) is not None])
    ]
    are_several, wholes, warnings = len(parts) > 1, list[Entry](), list[str]()
    tables, too_small = defaultdict[str, list[tuple[dict[str, str], Entry]]](list), []
    for labels, members in parts:
        if are_several and len(set(map(study.place_of, members))) < 2:
            too_small.append(" ".join(labels.values()))
        elif found := study.whole_of(members, all_read):
            sources = [row["source"] for row in members if outcome_of(row) == "measured"]
            wholes.append(whole := plain_json(found | {"labels": labels, "sources": sources}))
            shown = labels if are_several else {}
            warnings += (": ".join([*shown.values(), text]) for text in whole.pop("warnings", ()))
            for name, table in study.write_whole(whole, len(wholes) * are_several, output).items():
                tables[name] += ((shown, row) for row in table)
    for name, labelled in tables.items():
        write_labelled(name, labelled, output)
    if too_small:
        name = study.TIDY.whole.replace("_", " ")
        warnings.append(f"with only one {study.TIDY.place}, these have no {name}: {some_of(too_small)}")
    own = {study.TIDY.whole_key: None if are_several else wholes[0]} if wholes or are_several else {}
    return own | {"wholes": wholes, "warnings": warnings}


def _names_places(heading: str, rows: list[Entry], study: Study) -> bool:
    """Whether its labels and the places pair off one to one, as with the column of positions itself."""
    places = [set(map(study.place_of, members)) for _, members in members_of(rows, [heading], [])]
    return len(places) == sum(map(len, places)) == len(set().union(*places))
