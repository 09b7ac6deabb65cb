"""A model labels new pictures or footage, for someone to correct."""
