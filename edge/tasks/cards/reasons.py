"""Why a card or a trial is not valid, and what to do: for the report, the terminal and the live page."""

from edge.core.doubts import DOUBTS

MAX_COVERAGE_PCT = 20
MIN_DPI = 300
# The resolution to which a card may have to be shrunk before it is sharp.
MIN_SHARP_DPI = 200
MIN_POSITIONS = 3
# The most that an outermost card may have of the pattern's peak coverage.
MAX_END_SHARE = 0.25
MAX_HIDDEN_PCT = 50

# With any of these, not even the coverage is valid.
COVERAGE_REASONS = {
    "unclear_stains": "Too many stains are too small or too faint to be told from the paper. Scan the card "
    "in colour at 600 dpi, or take a closer and sharper photo.",
    "poor_fit": "The stains that were found do not match the picture, as with deep shadow, glare or an "
    "unusual dye. Check the overlay, and light the card evenly or adapt the stain model.",
    "mostly_hidden": f"Over {MAX_HIDDEN_PCT}% of the card is hidden. Take it out of its holder or the "
    "foliage.",
    **{key: DOUBTS[key] for key in ("several_channels", "transparency")},
}

REASONS = {
    **COVERAGE_REASONS,
    "no_scale": "There is no scale, so only coverage is known. A scan needs --dpi. A photo needs --card-mm, "
    "and the whole card in view.",
    "wrong_shape": "The card does not have the shape that --card-mm gives, or is partly out of the picture. "
    "Check that size, and show the whole card.",
    "scale_conflict": "--card-mm and the file's dpi tag disagree. If the tag is right, leave out --card-mm. "
    "If not, give the true --dpi.",
    "high_coverage": f"Above {MAX_COVERAGE_PCT}% coverage, stains overlap too much to be counted or sized. "
    "For sizes, spray a card at a lower rate or a higher speed.",
    "low_resolution": f"Under {MIN_DPI} dpi on the card, small stains are lost and the rest sized badly. "
    "Scan at 600 dpi, or move the camera closer.",
    "out_of_focus": "The picture is too soft for small stains to be counted or sized. Take a sharper one.",
    **DOUBTS,
}

TRIAL_REASONS = {
    "cards_missing": "Some rows of the positions have no card, and the pattern runs straight across the "
    "gaps. Add their pictures, or correct their names.",
    "coverage_not_valid": "The coverage of a card in the pattern is not valid. Take its picture again, or "
    "leave out its row.",
    "few_positions": f"A swath needs cards at {MIN_POSITIONS} or more positions across it. Lay more cards.",
    "no_spray": "No card has any spray on it. Check that the pass went over the cards.",
    "pattern_cut_off": f"An outermost card has over {MAX_END_SHARE:.0%} of the peak coverage, so spray fell "
    "beyond the cards, where it is taken as none. Lay a longer line.",
}
