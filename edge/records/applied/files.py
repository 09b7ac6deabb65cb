"""The as-applied tables and maps. Each file is begun by its first row, so there are no empty ones."""

import numpy as np

from edge.core.frames import Array
from edge.records.applied.columns import Columns, rows_of
from edge.records.applied.geojson import FeatureWriter
from edge.reporting.output import Output
from edge.reporting.table import text_column


class AppliedFiles:
    def __init__(self, output: Output, has_openings: bool) -> None:
        self._output, self.has_openings = output, has_openings
        self._maps: dict[str, FeatureWriter] = {}

    def add_rows(self, name: str, columns: Columns) -> None:
        if not len(columns["pipeline"]):
            return
        if name not in self._output.names:
            self._output.open_table(name)
        self._output.table(name).write({heading: _cells(column) for heading, column in columns.items()})

    def add_features(self, name: str, shapes: Array, columns: Columns) -> None:
        """Those that cannot be placed are left out."""
        if not (is_placed := np.isfinite(shapes.sum((1, 2)))).any():
            return
        if name not in self._maps:
            file = self._output.enter_context(self._output.stage(name).open("w", encoding="utf-8"))
            self._maps[name] = FeatureWriter(file)
        self._maps[name].write(shapes[is_placed], rows_of(columns, is_placed))

    def finish(self) -> None:
        for writer in self._maps.values():
            writer.finish()


def _cells(column: Array) -> Array:
    if column.dtype != object:
        return column
    places: dict[str, int] = {}
    index = [places.setdefault(text or "", len(places)) for text in column.tolist()]
    return text_column(places, np.array(index))
