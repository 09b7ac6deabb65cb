"""Pairs a sheet's rows with the inputs, and gives each result the labels of its row."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from edge.core.spreadsheet import some_of
from edge.offline.names import Names, last_part
from edge.offline.sheet import Listing, read_listings, settings_with
from edge.reporting.words import Entry
from edge.sources.files.pages import split_page
from edge.tasks.study import Study

_NAME = re.compile(r"\w\S*|.*\.\w{3,4}")


class StudySheet:
    """A row names a file, or a folder and so all that is in it. The nearest name counts."""

    def __init__(self, path: Path | None, study: Study) -> None:
        """With no `path` it has no rows."""
        self.path, self._study = path, study
        self.listings: list[Listing] = []
        self.warnings: list[str] = []
        self.errors: list[str] = []
        if path:
            sheet, self.listings = read_listings(path, study)
            self.warnings += sheet.warnings
        # By the absolute path that they name.
        self._located: dict[Path, list[Listing]] = defaultdict(list)
        self._paths: dict[Listing, Path] = {}
        self._last_parts = {last_part(each.name) for each in self.listings}

    @property
    def headings(self) -> list[str]:
        return list(self.listings[0].labels) if self.listings else []

    @property
    def files(self) -> list[Path]:
        """Its own, and those that its settings name."""
        values = (value for each in self.listings for value in each.settings.values())
        return [each for each in (self.path, *values) if isinstance(each, Path)]

    @property
    def unlocated(self) -> list[Listing]:
        return [each for each in self.listings if last_part(each.name) and each not in self._paths]

    def may_name(self, picture: Path) -> bool:
        """A quick test, since a sequence may have a hundred thousand pictures that no row names."""
        name = last_part(picture.name)
        return name in self._last_parts or name.rpartition(".")[0] in self._last_parts

    def locate(self, names: Names, folders: Sequence[Path] = (), may_have_moved: bool = False) -> list[Path]:
        """Looks for the rows that have no file yet, and returns the files that it finds."""
        paths: list[Path] = []
        for listing in self.unlocated:
            if may_have_moved:
                found = names.moved(listing.name) - (self._located.keys() - set(paths))
            else:
                found = names.exact(listing.name, folders)
            if len(found) > 1:
                choices = " or ".join(map(str, sorted(found)[:2]))
                raise listing.error(f"{listing.name} could be {choices}; give its folder and suffix")
            paths += found
            for path in found:
                self._add(listing, path)
        return paths

    def check_some_are_located(self) -> None:
        if self.listings and not self._located:
            first = next(iter(self.unlocated), self.listings[0])
            raise first.error(f"there is no such input as {first.name!r}, nor as any other row names")

    def _add(self, listing: Listing, path: Path) -> None:
        for earlier in self._located[path]:
            if (earlier.page, earlier.card) == (listing.page, listing.card):
                how = "; for several cards in one picture, add a column `card`" * bool(
                    self._study.TIDY.identity
                )
                raise listing.error(
                    f"{listing.name} is listed twice, here and in row {earlier.row.line}{how}"
                )
        self._located[path].append(listing)
        self._paths[listing] = path

    def listed_as(self, path: Path) -> Path | None:
        """The path itself, or the nearest folder round it, that a row names."""
        if path in self._located:
            return path
        return next((each for each in path.parents if each in self._located), None)

    def rows_of(self, path: Path) -> list[Listing]:
        listed = self.listed_as(path) if self._located else None
        return self._located[listed] if listed else []

    def settings_of(self, path: Path) -> Any:
        return settings_with(self._study.settings, self.rows_of(path))

    def is_left_out(self, path: Path) -> bool:
        """Whether all that the sheet lists of a file, or of a page, is lost or excluded."""
        file, page = split_page(path)
        rows = [each for each in self.rows_of(file) if page is None or each.page in (None, page + 1)]
        return bool(rows) and all(each.mark for each in rows)

    def label(self, entries: Sequence[tuple[Path, Entry]]) -> list[Entry]:
        """Labels the results, each of which comes with its file. Returns the rows that have no result."""
        within = defaultdict(list)
        for path, entry in entries if self.listings else ():
            within[self.listed_as(split_page(path)[0])].append((path, entry))
        owners: dict[int, tuple[Listing, Entry]] = {}
        for listed, rows in self._located.items():
            # A row for one card outranks one for its whole picture.
            for listing in sorted(rows, key=lambda each: (bool(each.card), bool(each.page))):
                for entry in _chosen(listing, within.get(listed, []), rows):
                    owners[id(entry)] = listing, entry
        for listing, entry in owners.values():
            entry |= _labelled(listing, entry.get("labels", {})) | {"excluded": bool(listing.mark)}
        if self.listings and (others := [each["source"] for _, each in entries if id(each) not in owners]):
            self.warnings.append(f"{self.path}: it has no row for {some_of(list(dict.fromkeys(others)))}")
        used = {listing for listing, _ in owners.values()}
        return list(self._absent((each for each in self.listings if each not in used), within))

    def _is_note(self, listing: Listing) -> bool:
        """A lone cell under the table, which is no file's name and no other row's label."""
        cells = [(heading, cell) for heading, cell in listing.labels.items() if cell]
        if len(listing.labels) < 2 or len(cells) + bool(listing.name) != 1 or _NAME.fullmatch(listing.name):
            return False
        return all(
            sum(each.labels[heading] == cell for each in self.listings) == 1 for heading, cell in cells
        )

    def _absent(self, listings: Iterable[Listing], within: dict[Any, list[Any]]) -> Iterator[Entry]:
        missing, unpaired = [], dict[Path, Listing]()
        for listing in listings:
            path, outcome = self._paths.get(listing), listing.mark
            count = len(within.get(path, ())) if path else 0
            if not path and self._is_note(listing):
                self.warnings.append(f"{self.path}: row {listing.row.line} is taken for a note")
                continue
            if path and not count and any(each and path in each.parents for each in within):
                continue  # Nearer rows have taken all that this folder holds.
            if not outcome and path and not count:
                # Its own error says why.
                outcome = "failed"
            elif not outcome and path:
                outcome = "failed"
                unpaired.setdefault(path, listing)
            elif not outcome:
                outcome = "lost"
                missing.append(listing)
            yield {"source": listing.name, "card": listing.card, "outcome": outcome, **_labelled(listing, {})}
        for path, listing in unpaired.items():
            cause = (
                f"{listing.name} lacks a card or page that its rows number ({len(within[path])} found), and "
                "labels are never guessed; mark the missing one's row as lost, or scan it again"
            )
            self.errors.append(str(listing.error(cause)))
        if missing and self._study.INPUTS_GET_LOST:
            named = some_of([f"{each.name} (row {each.row.line})" for each in missing])
            self.warnings.append(f"{self.path}: taken as lost, since there is no such file: {named}")
        else:
            self.errors += (str(each.error(f"there is no such input as {each.name}")) for each in missing)


def _labelled(listing: Listing, earlier: dict[str, str]) -> Entry:
    """An empty cell leaves the label that an option, or an earlier sheet, gave."""
    labels = {heading: cell or earlier.get(heading, "") for heading, cell in listing.labels.items()}
    others = {heading: cell for heading, cell in earlier.items() if heading not in labels}
    return {"labels": labels | others, "sheet_row": listing.row.line}


def _chosen(listing: Listing, entries: list[tuple[Path, Entry]], rows: list[Listing]) -> list[Entry]:
    """Those of one file's entries that a row means. With no page named, cards count through the file."""
    chosen = [each for path, each in entries if listing.page in (None, (split_page(path)[1] or 0) + 1)]
    if listing.card is None:
        return chosen
    numbered = [
        (each.card, each.mark) for each in rows if each.card is not None and each.page == listing.page
    ]
    present = sorted(card for card, mark in numbered if mark != "lost")
    # With a card for each row, only the order counts: numbers may skip lost cards, or run through a trial.
    if len(present) == len(chosen):
        return [chosen[present.index(listing.card)]] if listing.card in present else []
    # The card that was not found may be any of them, and would shift the labels of all that follow it.
    if max(present, default=0) > len(chosen):
        return []
    return chosen[max(listing.card - 1, 0) : listing.card]
