"""A training run's settings, read from YAML."""

from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
)

from md2e_core.data.readers import Source
from md2e_core.errors import InputError
from md2e_core.model.spec import SqeUse
from md2e_core.system.strict import Strict
from md2e_core.train.augment import Augmentation
from md2e_core.train.losses import LossWeights


class Recipe(Strict):
    format_version: Literal[1] = 1
    data: tuple[Source, ...] = Field(min_length=1)
    validation: tuple[Source, ...] = ()
    held_out: tuple[Source, ...] = ()  # Cameras that set the model's margins of error.
    terms: str = "Those of the training data."

    preset: Literal["small", "large_light", "large"] = "small"
    sqe: SqeUse = True
    class_token: bool = True
    start_from: str | None = None  # A model's name or folder. Sets the architecture.
    metric3d_checkpoint: Path | None = None
    lora_rank: NonNegativeInt = 16  # 0 trains the whole encoder.
    lora_from_block: PositiveInt = 5
    cache_features: bool = False  # Freeze the encoder, and run it once on each view.
    tokens: dict[str, PositiveInt] = {"default": 391, "fast": 192}
    train_tokens: tuple[PositiveInt, ...] = ()  # Taken in turn; empty means those above.

    steps: PositiveInt
    batch: PositiveInt = 2  # Per process and accumulation step.
    accumulate: PositiveInt = 2
    optimizer: Literal["adamw", "muon"] = "adamw"
    learning_rate: PositiveFloat = 1e-3
    encoder_rate_factor: NonNegativeFloat = 1.0
    weight_decay: NonNegativeFloat = 0.01
    warmup_steps: NonNegativeInt = 100
    decay_power: NonNegativeFloat = 0.9
    clip_norm: PositiveFloat = 1.0
    average_steps: PositiveInt = 1  # Horizon of the weights' moving average; 1 is none.
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    gradient_checkpointing: bool = False
    loss: LossWeights = LossWeights()
    augmentation: Augmentation = Augmentation()

    seed: NonNegativeInt = 0
    workers: NonNegativeInt = 0
    checkpoint_every: PositiveInt = 200
    validate_every: PositiveInt = 1000
    calibration_frames: PositiveInt = 64
    max_corrupt_samples: NonNegativeInt = 20

    @property
    def trains_whole_encoder(self) -> bool:
        return not self.lora_rank and not self.cache_features

    @field_validator("tokens")
    @classmethod
    def _has_default(cls, tokens: dict[str, int]) -> dict[str, int]:
        if "default" not in tokens:
            raise ValueError("one setting must be named default")
        return tokens


class _Loader(yaml.SafeLoader):
    """PyYAML would silently keep the last of two equal keys."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        if twice := [key for key in keys if keys.count(key) > 1]:
            raise yaml.YAMLError(f"{twice[0]} is given twice")
        return super().construct_mapping(node, deep)


def _read_yaml(path: Path, seen: tuple[Path, ...] = ()) -> dict[str, object]:
    if path.resolve() in seen:
        raise InputError(f"{path} extends itself")
    try:
        fields = yaml.load(path.read_bytes(), _Loader)
    except (OSError, ValueError, RecursionError, yaml.YAMLError) as error:
        raise InputError(f"{path} cannot be read as a recipe: {error}") from error
    if not isinstance(fields, dict):
        raise InputError(f"{path} is not a recipe: it must hold `key: value` lines")
    if "extends" not in fields:
        return fields
    return _merged(
        _read_yaml(path.parent / str(fields.pop("extends")), (*seen, path.resolve())), fields
    )


def _merged(base: dict[str, object], changes: dict[str, object]) -> dict[str, object]:
    merged = dict(base)
    for key, value in changes.items():
        old = base.get(key)
        merged[key] = old | value if isinstance(old, dict) and isinstance(value, dict) else value
    return merged


def read_recipe(path: Path, changes: dict[str, object] | None = None) -> Recipe:
    fields = _merged(_read_yaml(path), changes or {})
    try:
        return Recipe.checked(fields)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
