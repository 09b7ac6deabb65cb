"""What the cards task publishes."""

from typing import TypedDict

from edge.messages import SpectrumFields, Topic


class StainColumns(TypedDict):
    frame: list[int]
    card: list[int]
    x_px: list[float]
    y_px: list[float]
    stain_um: list[float | None]
    droplet_um: list[float | None]
    stain_px: list[float]
    at_edge: list[int]
    was_split: list[int]


class CardFields(TypedDict):
    frame: int
    card: int
    coverage_pct: float
    coverage_valid: bool
    stains: int
    stains_per_cm2: float | None
    dv10_um: float | None
    dv50_um: float | None
    dv90_um: float | None
    span: float | None
    ul_per_cm2: float | None
    litres_per_ha: float | None
    valid: bool
    reasons: list[str]
    meets_guide: dict[str, bool] | None
    spectrum: SpectrumFields | None
    spread: str
    area_cm2: float | None
    hidden_pct: float
    um_per_px: float | None
    dpi: float | None
    scale_source: str | None
    corners_px: list[list[float]]


def _line(fields: CardFields) -> str:
    text = "card {card}: {coverage_pct:.1f}% covered".format(**fields)
    if not fields["valid"]:
        return f"{text}  {'SIZES ' * fields['coverage_valid']}NOT VALID: {', '.join(fields['reasons'])}"
    text += ", {stains_per_cm2:.1f} stains a cm², {litres_per_ha:.1f} L/ha".format(**fields)
    sizes = ", Dv10/50/90 {dv10_um:.0f}/{dv50_um:.0f}/{dv90_um:.0f} µm"
    return text + (sizes.format(**fields) if fields["spectrum"] else "")


CARD = Topic("card", CardFields, _line, is_event=True, is_logged=True)
