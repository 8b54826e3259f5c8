"""Weighted, augmented batches. Batch n depends on the seed and n alone, so runs resume exactly."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from md2e_core.data.readers import Source, list_samples
from md2e_core.data.sample import Sample, Truth
from md2e_core.data.sky import with_sky
from md2e_core.errors import InputError
from md2e_core.picture.resize import Shape, network_shape
from md2e_core.train.augment import augment, log_uniform, stretched, trimmed
from md2e_core.train.dolly import can_dolly, dollied
from md2e_core.train.losses import Batch
from md2e_core.train.recipe import Recipe

ATTEMPTS = 50
PANORAMA = 2.5  # The aspect ratio at which one begins.
DOLLY_ZOOM, ZOOM_AFTER_DOLLY = (0.6, 2.4), (1, 1.2)
SIZE_RUN = 8  # Batches in a row of one size, so that no process waits for another's larger one.


class Batches(torch.utils.data.Dataset[tuple[Batch, list[str]]]):
    def __init__(
        self, recipe: Recipe, root: Path, stride: int, samples: Sequence[list[Sample]] = ()
    ) -> None:
        """`samples` stands in for what the recipe's sources would list."""
        self.recipe, self.stride = recipe, stride
        self.samples = samples or [list_samples(source, root) for source in recipe.data]
        weights = np.array([source.weight for source in recipe.data])
        self.shares = weights / weights.sum()

    def __getitem__(self, number: int) -> tuple[Batch, list[str]]:
        """The batch, and what was wrong with each sample that it skipped."""
        rng, how = np.random.default_rng([self.recipe.seed, number]), self.recipe.augmentation
        faults: list[str] = []
        source = rng.choice(len(self.shares), p=self.shares)
        drawn = [self._draw(source, rng, faults)]
        height, width = drawn[0][1].rgb.shape[:2]
        # A panorama shares its batch with its own kind: others would be cropped to a strip.
        panorama = width > PANORAMA * height
        while len(drawn) < self.recipe.batch:
            other = source if panorama else rng.choice(len(self.shares), p=self.shares)
            drawn.append(self._draw(other, rng, faults))
        if rng.random() < how.aspect_chance:
            height, width = 1000, round(1000 * rng.choice(how.aspects))
        sizes = self.recipe.train_tokens or list(self.recipe.tokens.values())
        tokens = sizes[number // SIZE_RUN % len(sizes)]
        shape = network_shape((height, width), tokens)
        views = [self._view(truth, entry, shape, rng) for _, truth, entry in drawn]
        focals = [view.camera.fx if view.camera else math.nan for view in views]
        batch = Batch(
            rgb=torch.from_numpy(np.stack([view.rgb for view in views])),
            depth=torch.from_numpy(np.stack([view.depth for view in views])),
            dense=torch.tensor([sample.dense for sample, _, _ in drawn]),
            log_focal=(torch.tensor(focals) / math.sqrt(shape[0] * shape[1])).log(),
        )
        return batch, faults

    def _view(self, truth: Truth, entry: Source, shape: Shape, rng: np.random.Generator) -> Truth:
        how = self.recipe.augmentation
        if entry.stretch and shape[1] <= PANORAMA * shape[0]:  # A panorama keeps its wide lens.
            truth = stretched(truth, entry.stretch, rng)
        zoom = entry.zoom or how.zoom
        if entry.dolly_chance and rng.random() < entry.dolly_chance and can_dolly(truth):
            truth, zoom = dollied(truth, log_uniform(DOLLY_ZOOM, rng)), ZOOM_AFTER_DOLLY
        return augment(truth, shape, self.stride, how.model_copy(update={"zoom": zoom}), rng)

    def _draw(
        self, source: int, rng: np.random.Generator, faults: list[str]
    ) -> tuple[Sample, Truth, Source]:
        samples, entry = self.samples[source], self.recipe.data[source]
        for _ in range(ATTEMPTS):
            sample = samples[rng.integers(len(samples))]
            try:
                truth = trimmed(sample.load(), entry.trim)
                return sample, with_sky(truth) if entry.find_sky else truth, entry
            except InputError as error:
                faults.append(str(error))
        raise InputError(f"{ATTEMPTS} samples in a row are unreadable; the last: {faults[-1]}")
