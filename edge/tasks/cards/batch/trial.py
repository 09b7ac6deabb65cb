"""A field trial: the pattern across the swath, from cards whose positions are known."""

from collections.abc import Iterable, Iterator

import numpy as np

from edge.reporting.output import Output
from edge.reporting.words import Entry
from edge.tasks.cards.batch.positions import Positions
from edge.tasks.cards.batch.swath import MAX_CV_PCT, ROUTES, narrow_dip, overlap_passes
from edge.tasks.cards.reasons import MAX_END_SHARE, MIN_POSITIONS
from edge.tasks.tidy import outcome_of


def placed_cards(cards: list[Entry]) -> list[Entry]:
    return [card for card in cards if outcome_of(card) == "measured" and card["x_m"] is not None]


def trial_of(positions: Positions, cards: list[Entry], lines: Iterable[int]) -> Entry | None:
    """`lines` are the sheet's rows for these cards, and for any that are lost."""
    if not (placed := placed_cards(cards)):
        return None
    listed_m = {positions.places_m[line][0] for line in lines if line in positions.places_m}
    trial = summarise_trial(placed, listed_m == {card["x_m"] for card in placed}, positions.metres_a_unit)
    return trial | {"unit": positions.unit, "metres_a_unit": positions.metres_a_unit}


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


def write_trial(trial: Entry, output: Output) -> None:
    for name in ("pattern", "swath"):
        if trial[name]:
            output.open_table(f"{name}.csv")
            output.table(f"{name}.csv").write(trial[name])
