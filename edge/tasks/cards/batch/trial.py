"""A field trial: the pattern across the swath, from cards whose positions are known."""

from collections.abc import Iterator

import numpy as np

from edge.reporting.words import Entry
from edge.tasks.cards.batch.positions import Positions
from edge.tasks.cards.batch.swath import MAX_CV_PCT, ROUTES, narrow_dip, overlap_passes
from edge.tasks.cards.reasons import MAX_END_SHARE, MIN_POSITIONS
from edge.tasks.tidy import outcome_of


def trial_of(positions: Positions, rows: list[Entry]) -> Entry | None:
    """`rows` are the cards, and the sheet's rows for any that are lost. Each has a position in the sheet."""
    if not (cards := [row for row in rows if outcome_of(row) == "measured" and row["x_m"] is not None]):
        return None
    listed_m = {positions.places_m[row["sheet_row"]][0] for row in rows}
    trial = summarise_trial(cards, listed_m == {card["x_m"] for card in cards}, positions.metres_a_unit)
    placed = {key: [card[key] for card in cards] for key in ("sheet_row", "x_m", "y_m", "coverage_pct")}
    trial |= {"placed": placed, "unit": positions.unit, "metres_a_unit": positions.metres_a_unit}
    return trial | {"warnings": list(dip_warnings(trial))}


def summarise_trial(cards: list[Entry], is_complete: bool, metres_a_unit: float) -> Entry:
    """Cards at the same distance across the swath are averaged."""
    coverage_pct = np.array([card["coverage_pct"] for card in cards])
    x_m, index, counts = np.unique([card["x_m"] for card in cards], return_inverse=True, return_counts=True)
    pattern = np.bincount(index, coverage_pct) / counts
    # Positions are measured from the flight line, or else from one end of the cards.
    centre_m = 0.0 if x_m[0] < 0 < x_m[-1] else (x_m[0] + x_m[-1]) / 2
    faults = {
        "cards_missing": not is_complete,
        "coverage_not_valid": not all(card["coverage_valid"] for card in cards),
        "few_positions": len(x_m) < MIN_POSITIONS,
        "no_spray": not pattern.any(),
        "pattern_cut_off": max(pattern[0], pattern[-1]) > MAX_END_SHARE * pattern.max(),
    }
    trial: Entry = {
        "valid": not any(faults.values()),
        "reasons": [reason for reason, applies in faults.items() if applies],
        "cards": len(cards),
        "mean_coverage_pct": coverage_pct.mean(),
        "centre_m": centre_m,
        "pattern": {"x_m": x_m, "coverage_pct": pattern, "cards": counts},
        "swath": None,
        "effective_swath_m": dict.fromkeys(ROUTES),
        "narrow_dip": dict.fromkeys(ROUTES),
    }
    if faults["few_positions"] or faults["no_spray"]:
        return trial
    # In the user's unit, so that the widths tried are round numbers.
    widths, cv_pct, effective = overlap_passes((x_m - centre_m) / metres_a_unit, pattern)
    for route in ROUTES:
        if dip := narrow_dip(widths, cv_pct[route]):
            from_m, safe_m = (width and width * metres_a_unit for width in dip)
            trial["narrow_dip"][route] = {"from_m": from_m, "safe_swath_m": safe_m}
    return trial | {
        "swath": {
            "width_m": widths * metres_a_unit,
            **{f"{route}_cv_pct": cv_pct[route] for route in ROUTES},
        },
        "effective_swath_m": {route: width and width * metres_a_unit for route, width in effective.items()},
    }


def dip_warnings(trial: Entry) -> Iterator[str]:
    def width(metres: float) -> str:
        return f"{metres / trial['metres_a_unit']:.4g} {trial['unit']}"

    for route, dip in trial["narrow_dip"].items():
        if dip:
            name, safe_m = route.replace("_", "-"), dip["safe_swath_m"]
            yield (
                f"the {name} effective swath of {width(trial['effective_swath_m'][route])} is only a narrow "
                f"dip in the CV curve: passes just under {width(dip['from_m'])} apart are over {MAX_CV_PCT}% "
                "again" + (f"; the widest swath with room for error is {width(safe_m)}" if safe_m else "")
            )
