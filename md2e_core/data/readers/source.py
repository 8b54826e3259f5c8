"""One entry of a recipe's `data` list."""

from pathlib import Path
from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from md2e_core.system.strict import Strict

Format = Literal[
    "index",
    "pairs",
    "bag",
    "rendered",
    "tum",
    "nyu",
    "kitti",
    "vkitti2",
    "hypersim",
    "diode",
    "ibims",
    "eth3d",
    "ddad",
    "cityscapes",
]
Zoom = tuple[PositiveFloat, PositiveFloat]  # Of the focal length; under 1 pads the picture.


class Source(Strict):
    format: Format = "index"
    path: Path = Path()
    weight: PositiveFloat = 1.0  # Share of the samples drawn, relative to the other entries.
    only: tuple[str, ...] = ()  # Keep these values of an index's `source` column.
    split: Path | None = None  # A text file: keep the frames or folders that its lines name.
    every: PositiveInt = 1
    trim: NonNegativeInt = 0  # Pixels cut from each side of the picture.
    find_sky: bool = False  # Label sky by rule, in outdoor lidar frames.
    find_ground: Zoom | None = None  # Label a level plane as ground, from these camera heights.
    blurred_edges: bool = False  # Leave depth's edges out, so that they teach no blur.
    zoom: Zoom | None = None  # In place of the augmentation's.
    stretch: Zoom | None = None  # Of focal length and depth together.
    dolly_chance: float = Field(0.0, ge=0, le=1)  # Of a dolly zoom in place of a plain one.
    move_chance: float = Field(0.0, ge=0, le=1)  # Of a view from lower down or closer by.
    scale_trust: float = Field(1.0, ge=0, le=1)  # Under 1, it teaches shape more than scale.
    cached_views: NonNegativeInt = 0  # With `cache_features`; 0 for one a sample.
    depth_scale: PositiveFloat | None = None  # Units per metre, where the format does not say.
    image_topic: str | None = None
    depth_topic: str | None = None
    frames: PositiveInt = 8  # To render, for the format `rendered`.
    seed: NonNegativeInt = 0
