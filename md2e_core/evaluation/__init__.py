"""Metrics and reports. No torch."""
