"""Weighted, augmented batches. Batch n depends on the seed and n alone, so runs resume exactly."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from md2e_core.data.readers import Source, list_samples
from md2e_core.data.sample import Sample, Truth
from md2e_core.errors import InputError
from md2e_core.train.losses import Batch
from md2e_core.train.recipe import Recipe
from md2e_core.train.views import is_panorama, labelled, view_of, view_shape

ATTEMPTS = 50
SIZE_RUN = 8  # Batches in a row of one size, so that no process waits for another's larger one.


def batch_of(views: Sequence[Truth], dense: Sequence[bool]) -> Batch:
    focals = [view.camera.fx if view.camera else math.nan for view in views]
    grounds = [view.depth * np.nan if view.ground is None else view.ground for view in views]
    return Batch(
        rgb=torch.from_numpy(np.stack([view.rgb for view in views])),
        depth=torch.from_numpy(np.stack([view.depth for view in views])),
        dense=torch.tensor(dense),
        log_focal=(torch.tensor(focals) / math.sqrt(views[0].rgb[..., 0].size)).log(),
        ground=torch.from_numpy(np.stack(grounds)),
    )


class Batches(torch.utils.data.Dataset[tuple[Batch, list[str]]]):
    def __init__(
        self, recipe: Recipe, root: Path, stride: int, samples: Sequence[list[Sample]] = ()
    ) -> None:
        """`samples` stands in for what the recipe's sources would list."""
        self.recipe, self.stride = recipe, stride
        self.samples = samples or [list_samples(source, root) for source in recipe.data]
        weights = np.array([source.weight for source in recipe.data])
        self.shares = weights / weights.sum()
        self.sizes = recipe.train_tokens or tuple(recipe.tokens.values())

    def __getitem__(self, number: int) -> tuple[Batch, list[str]]:
        """The batch, and what was wrong with each sample that it skipped."""
        rng, how = np.random.default_rng([self.recipe.seed, number]), self.recipe.augmentation
        faults: list[str] = []
        source = rng.choice(len(self.shares), p=self.shares)
        drawn = [self.draw(source, rng, faults)]
        # A panorama shares its batch with its own kind: others would be cropped to a strip.
        panorama = is_panorama(drawn[0][1].rgb.shape)
        while len(drawn) < self.recipe.batch:
            other = source if panorama else rng.choice(len(self.shares), p=self.shares)
            drawn.append(self.draw(other, rng, faults))
        shape = view_shape(drawn[0][1], self.sizes[number // SIZE_RUN % len(self.sizes)], how, rng)
        views = [view_of(truth, entry, shape, self.stride, how, rng) for _, truth, entry in drawn]
        batch = batch_of(views, [sample.dense for sample, _, _ in drawn])
        return batch._replace(scale_trust=torch.tensor([e.scale_trust for *_, e in drawn])), faults

    def draw(
        self, source: int, rng: np.random.Generator, faults: list[str], first: int | None = None
    ) -> tuple[Sample, Truth, Source]:
        """A sample that can be read: number `first`, or else one at random."""
        samples, entry = self.samples[source], self.recipe.data[source]
        for attempt in range(ATTEMPTS):
            sample = samples[rng.integers(len(samples)) if attempt or first is None else first]
            try:
                return sample, labelled(sample, entry), entry
            except InputError as error:
                faults.append(str(error))
        raise InputError(f"{ATTEMPTS} samples in a row are unreadable; the last: {faults[-1]}")
