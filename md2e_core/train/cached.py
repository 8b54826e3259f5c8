"""Batches of views whose encoder features are computed once and kept, for a frozen encoder."""

import copy
import hashlib
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from tqdm import tqdm

from md2e_core.model.network import Network
from md2e_core.system.files import atomic, cache_folder
from md2e_core.train.batches import Batches, batch_of
from md2e_core.train.losses import Batch
from md2e_core.train.views import view_of, view_shape

VERSION = 1  # Raise it when a source gives other views.
SURPLUS_KEYS = {"weight", "cached_views", "scale_trust"}


class CachedBatches(torch.utils.data.Dataset[tuple[Batch, list[str]]]):
    """A source's views depend on neither the seed nor the other sources, so runs share them."""

    def __init__(self, batches: Batches, network: Network) -> None:
        self.batches, self.recipe, architecture = batches, batches.recipe, network.architecture
        shared = (
            VERSION,
            architecture.model_dump(include={"encoder", "taps", "output_stride"}),
            self.recipe.model_dump(include={"augmentation", "metric3d_checkpoint", "start_from"}),
            batches.sizes,
        )
        keys = (
            repr((shared, entry.model_dump(exclude=SURPLUS_KEYS), [s.name for s in samples]))
            for entry, samples in zip(self.recipe.data, batches.samples, strict=True)
        )
        self.digests = [hashlib.sha256(key.encode()).hexdigest()[:16] for key in keys]
        self.counts = [
            entry.cached_views or len(samples)
            for entry, samples in zip(self.recipe.data, batches.samples, strict=True)
        ]

    def _stored(self, source: int) -> dict[int, Path]:
        files = (cache_folder() / "features" / self.digests[source]).glob("[!.]*.safetensors")
        numbered = {int(file.name.split(".")[0]): file for file in files}
        return {n: numbered[n] for n in sorted(numbered) if n < self.counts[source]}

    @torch.no_grad()
    def compute(
        self, network: Network, autocast: torch.dtype | None, rank: int, world: int
    ) -> None:
        """This process's share of the views that are still missing."""
        missing = [
            (source, number)
            for source, count in enumerate(self.counts)
            for number in sorted(set(range(rank, count, world)) - self._stored(source).keys())
        ]
        if missing and autocast:
            network = copy.deepcopy(network)
            network.round_layers(autocast)
        device = next(network.parameters()).device
        for source, number in tqdm(missing, "encoding", unit="view", disable=rank > 0):
            batch = self._view(source, number)
            with torch.autocast(device.type, autocast, enabled=bool(autocast)):
                tokens = network.encode(batch.rgb.to(device)).float().cpu()
            step = tokens.abs().amax(2, keepdim=True) / 127 + 1e-9
            tensors = batch._replace(tokens=(tokens / step).round().char())._asdict()
            name = "{}.{}x{}.safetensors".format(number, *batch.rgb.shape[1:3])
            with atomic(cache_folder() / "features" / self.digests[source] / name) as staged:
                save_file(tensors | {"step": step}, staged)

    def _view(self, source: int, number: int) -> Batch:
        batches, seed = self.batches, int(self.digests[source], 16)
        rng, how = np.random.default_rng([seed, number]), self.recipe.augmentation
        order = np.random.default_rng(seed).permutation(len(batches.samples[source]))
        sample, truth, entry = batches.draw(source, rng, [], order[number % len(order)])
        shape = view_shape(truth, int(rng.choice(batches.sizes)), how, rng)
        return batch_of([view_of(truth, entry, shape, batches.stride, how, rng)], [sample.dense])

    def index(self) -> None:
        """Call it once every process has computed its share."""
        stored = [list(self._stored(source).values()) for source in range(len(self.counts))]
        self.files = [file for files in stored for file in files]
        self.shapes = np.array([file.name.split(".")[1] for file in self.files])
        trusts = np.array([entry.scale_trust for entry in self.recipe.data], np.float32)
        self.trusts = np.repeat(trusts, self.counts)
        self.chances = np.repeat(self.batches.shares / self.counts, self.counts)

    def __getitem__(self, number: int) -> tuple[Batch, list[str]]:
        rng = np.random.default_rng([self.recipe.seed, number])
        alike = self.chances * (self.shapes == rng.choice(self.shapes, p=self.chances))
        chosen = rng.choice(len(alike), self.recipe.batch, p=alike / alike.sum())
        views = [load_file(self.files[i]) for i in chosen]
        joined = {name: torch.cat([view[name] for view in views]) for name in views[0]}
        joined["tokens"] = joined["tokens"] * joined.pop("step")
        return Batch(**joined | {"scale_trust": torch.from_numpy(self.trusts[chosen])}), []
