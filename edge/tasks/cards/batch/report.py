"""Cards and field trials in words and charts, for the report and the terminal."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from edge.reporting import spectrum_charts, words
from edge.reporting.page import Picture, Rows, Section, Wording
from edge.reporting.plot import MAX_BARS, BarChart, Bars, LineChart, Series
from edge.reporting.words import UNKNOWN, Entry
from edge.tasks.cards.batch.heat_map import HeatMap, SwathChart
from edge.tasks.cards.batch.overlay import LEGEND
from edge.tasks.cards.batch.swath import MAX_CV_PCT, ROUTES
from edge.tasks.cards.figures import DENSITY_GUIDE
from edge.tasks.cards.reasons import REASONS, TRIAL_REASONS

_SCALE_SOURCES = {"option": "as given", "tag": "from the file's tag", "card_mm": "from the card's size"}
_MAX_CV_SHOWN_PCT = 100
_NO_SPREAD = "With --spread none, sizes are those of the stains, and L/ha is overstated severalfold."

WORDING = Wording(
    "Card report",
    "Every figure stands.",
    REASONS | TRIAL_REASONS,
    {
        "Coverage": "The stained share of the card, without its rim and whatever hides it.",
        "Not valid": "A card's count, sizes, density and L/ha are then only a rough sign, and marked *. "
        "Its coverage stands unless it is marked too.",
        "Dv10, Dv50, Dv90": "The droplet diameters under which 10, 50 and 90% of the volume lies, from the "
        "stains by the spread equation. Stains that an edge cuts are counted, but not sized. "
        "Span is (Dv90 − Dv10) / Dv50.",
        "Dense enough for": "By the usual guide, in stains a cm²: "
        + ", ".join(f"{use.replace('_', ' ')} {fewest}" for use, fewest in DENSITY_GUIDE.items())
        + ".",
        "Effective swath": f"The widest spacing of passes that gives coverage a CV of {MAX_CV_PCT}% or "
        "less. Racetrack passes all run one way; back-and-forth passes alternate.",
    },
)


def card_names(cards: list[Entry]) -> list[str]:
    sheets = {card["source"] for card in cards if card["card"] > 1}
    return [card["source"] + f", card {card['card']}" * (card["source"] in sheets) for card in cards]


def _main_figures(card: Entry) -> dict[str, str]:
    def figure(key: str, form: str) -> str:
        return UNKNOWN if card[key] is None else format(card[key], form) + "*" * (not card["valid"])

    return {
        "Coverage, %": f"{card['coverage_pct']:.1f}" + "*" * (not card["coverage_valid"]),
        "Stains a cm²": figure("stains_per_cm2", ".1f"),
        **{f"Dv{share}, µm": figure(f"dv{share}_um", ".0f") for share in (10, 50, 90)},
        "Span": figure("span", ".2f"),
        "µL/cm²": figure("ul_per_cm2", ".3f"),
        "L/ha": figure("litres_per_ha", ".1f"),
    }


def _uses(card: Entry) -> str:
    if card["meets_guide"] is None:
        return UNKNOWN
    return ", ".join(use.replace("_", " ") for use, is_met in card["meets_guide"].items() if is_met) or "none"


def sections(summary: Entry, folder: Path) -> Iterator[Section]:
    """The overlays are read from `folder`."""
    trials = summary["wholes"]
    ranks = {line: rank for rank, each in enumerate(trials) for line in each["placed"]["sheet_row"]}

    def order(card: Entry) -> tuple[float, ...]:
        """Across each swath, line by line; then those in none."""
        return ranks.get(card.get("sheet_row"), len(trials)), card["y_m"] or 0, card["x_m"] or 0

    named = zip(card_names(summary["cards"]), summary["cards"], strict=True)
    cards = dict(sorted(named, key=lambda each: order(each[1])))
    yield from map(_trial, trials)
    # All share the sheet's unit.
    trial = trials[0] if trials else None
    if len(cards) > 1:
        yield _overview(cards, trial)
    for name, card in cards.items():
        yield _card(name, card, trial, folder / card["overlay"])


def _position(card: Entry, trial: Entry | None) -> dict[str, str]:
    if not trial or card["x_m"] is None:
        return {}
    x, y = (f"{round(card[key] / trial['metres_a_unit'], 3):.9g} {trial['unit']}" for key in ("x_m", "y_m"))
    return {"Position": x + f", {y} along" * bool(card["y_m"])}


def _overview(cards: dict[str, Entry], trial: Entry | None) -> Section:
    def labels(card: Entry) -> dict[str, str]:
        if not trial:
            return words.labels(card)
        return {heading: card["labels"].get(heading, "") for heading in trial["labels"]} | _position(
            card, trial
        )

    rows = {
        name: {"Valid": words.validity(card)} | labels(card) | _main_figures(card)
        for name, card in cards.items()
    }
    bars = [
        Bars(
            "" if is_valid else "Not valid",
            {
                name: card["coverage_pct"]
                for name, card in cards.items()
                if card["coverage_valid"] == is_valid
            },
            0 if is_valid else 4,
        )
        for is_valid in dict.fromkeys(card["coverage_valid"] for card in cards.values())
    ]
    charts = [] if trial or len(cards) > MAX_BARS else [BarChart("Coverage", "Coverage, %", bars, form=".1f")]
    return Section("All cards", {"Figures": Rows.by_name("Card", rows)}, charts)


def _card(name: str, card: Entry, trial: Entry | None, overlay: Path) -> Section:
    scale = card["dpi"] and f"{card['dpi']:.0f} dpi, {_SCALE_SOURCES[card['scale_source']]}"
    spectrum = card["spectrum"] if card["valid"] else None
    details = {
        **words.labels(card),
        "Stains": f"{card['stains']:,}" + "*" * (not card["valid"]),
        "Dense enough for": _uses(card),
        "Dv50, 95% interval": "{:.0f} to {:.0f} µm".format(*spectrum["dv50_ci_um"]) if spectrum else UNKNOWN,
    }
    method = {
        "Scale": scale or "none",
        "Area measured": f"{card['area_cm2']:.1f} cm²" if scale else UNKNOWN,
        "Hidden and left out": f"{card['hidden_pct']:.1f}%",
        "Spread": card["spread"],
        "Full overlay": card["overlay"],
    }
    return Section(
        name,
        {"Card": {"": details}, "How it was read": {"": method}},
        [spectrum_charts.histogram({"": spectrum})],
        card,
        note=_NO_SPREAD if card["spread"] == "none" and scale else "",
        notices=["The sheet excludes this card."] * bool(card.get("excluded")),
        headline=_position(card, trial) | _main_figures(card),
        main_picture=Picture(overlay, f"{LEGEND} Click to enlarge."),
    )


def _route_name(route: str) -> str:
    return route.replace("_", "-")


def _swaths(trial: Entry) -> dict[str, str]:
    return {
        f"Effective swath, {_route_name(route)}": (
            f"{width_m / trial['metres_a_unit']:.4g} {trial['unit']}" if width_m else "none"
        )
        + " (a narrow dip)" * bool(trial["narrow_dip"][route])
        for route, width_m in trial["effective_swath_m"].items()
    }


def _trial(trial: Entry) -> Section:
    unit, per_metre = trial["unit"], 1 / trial["metres_a_unit"]
    centre, coverage_pct = trial["centre_m"] * per_metre, trial["pattern"]["coverage_pct"]
    pattern = [
        Series("", (centre, centre), (0, max(coverage_pct)), "guide"),
        Series("", np.multiply(trial["pattern"]["x_m"], per_metre).tolist(), coverage_pct, "dots"),
    ]
    note = f"Dashed: the flight line, at {centre:.9g} {unit}. Each place has the colour of its nearest card."
    axes = f"Position, {unit}", "Coverage, %"
    drawn: list[LineChart] = [
        SwathChart("Swath pattern", *axes, pattern, note, start=None, heat_map=HeatMap.of(trial), unit=unit)
    ]
    if swath := trial["swath"]:
        widths = np.multiply(swath["width_m"], per_metre).tolist()
        series = [Series("", (0, widths[-1]), (MAX_CV_PCT, MAX_CV_PCT), "guide")]
        for colour, route in enumerate(ROUTES):
            cv_pct = np.fmin(np.array(swath[f"{route}_cv_pct"], float), _MAX_CV_SHOWN_PCT).tolist()
            series.append(Series(_route_name(route), widths, cv_pct, "line", colour))
        note = f"Dashed: the limit of {MAX_CV_PCT}%."
        drawn.append(LineChart("Evenness against swath width", f"Swath width, {unit}", "CV, %", series, note))
    figures = {
        **_swaths(trial),
        "Cards": f"{trial['cards']:,}",
        "Mean coverage": f"{trial['mean_coverage_pct']:.1f}%",
    }
    return Section(words.whole_name("Field trial", trial), {}, drawn, trial, headline=figures)


def describe_briefly(summary: Entry) -> Iterator[str]:
    cards = summary["cards"]
    for name, card in zip(card_names(cards), cards, strict=True):
        line = f"{name}: {card['coverage_pct']:.1f}% covered"
        if card["valid"]:
            line += f", {card['stains_per_cm2']:.1f} stains a cm², {card['litres_per_ha']:.1f} L/ha"
            line += f", Dv50 {card['dv50_um']:.0f} µm" if card["spectrum"] else ""
        else:
            line += "; sizes not valid" if card["coverage_valid"] else "; not valid"
            line += f" ({', '.join(card['reasons']).replace('_', ' ')})"
        yield line + "; excluded" * bool(card.get("excluded"))
    yield from (text for reason, text in REASONS.items() if any(reason in card["reasons"] for card in cards))
    if any(card["spread"] == "none" and card["valid"] for card in cards):
        yield _NO_SPREAD
    for trial in summary["wholes"]:
        if trial["labels"]:
            yield f"{words.whole_name('Field trial', trial)}:"
        yield from (f"{name}: {width}" for name, width in _swaths(trial).items())
        yield from (f"  Not valid: {TRIAL_REASONS[reason]}" for reason in trial["reasons"])
