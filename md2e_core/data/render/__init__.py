"""Seeded procedural scenes with exact depth, sky and intrinsics, ray cast by Embree."""
