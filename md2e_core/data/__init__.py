"""Data sets and rendering. No torch."""
