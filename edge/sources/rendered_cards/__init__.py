"""Sprayed cards whose every stain is known, as scans and as field photos."""

from edge.sources.rendered_cards.card import KINDS, RenderedCard, render_card
from edge.sources.rendered_cards.photo import Photograph, field_view, photograph

__all__ = ["KINDS", "Photograph", "RenderedCard", "field_view", "photograph", "render_card"]
