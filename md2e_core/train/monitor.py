"""TensorBoard scalars and pictures, and validation during a run."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from md2e_core.backends.protocol import Prediction
from md2e_core.backends.pytorch import predict
from md2e_core.data.sample import Sample
from md2e_core.errors import InputError
from md2e_core.evaluation.metrics import depth_errors
from md2e_core.model.network import Network, Raw
from md2e_core.picture.preview import colourise
from md2e_core.picture.resize import network_shape, resize_image
from md2e_core.train.losses import Batch

SCALARS_EVERY, PICTURES_EVERY = 10, 200


def predictions(
    network: Network, tokens: int, samples: Sequence[Sample]
) -> Iterator[tuple[Sample, Prediction, np.ndarray]]:
    """Each readable sample with its prediction and true depth, each at its own size."""
    device = next(network.parameters()).device
    for sample in samples:
        try:
            rgb, truth, *_ = sample.load()
        except InputError as error:
            logging.getLogger("md2e").warning("skipped: %s", error)
            continue
        image = torch.tensor(resize_image(rgb, network_shape(rgb.shape[:2], tokens)))
        yield sample, predict(network, image.to(device)), truth


class Monitor:
    def __init__(self, output: Path, step: int) -> None:
        self.writer = SummaryWriter(str(output / "tensorboard"), purge_step=step + 1)
        self.smoothed: dict[str, float] = {}

    def step(self, step: int, rate: float, terms: dict[str, Tensor], batch: Batch, raw: Raw) -> str:
        """Record one step, and return a line for the progress bar."""
        for name, value in (terms | {"t": raw.score.mean()}).items():
            if np.isfinite(number := value.item()):
                self.smoothed[name] = 0.98 * self.smoothed.get(name, number) + 0.02 * number
        if step % SCALARS_EVERY == 1:
            for name, number in (self.smoothed | {"rate": rate}).items():
                self.writer.add_scalar(f"train/{name}", number, step)
        if step % PICTURES_EVERY == 1:
            depth, truth = raw.depth[0].detach().cpu().numpy(), batch.depth[0].cpu().numpy()
            span = (float(depth.min()), float(depth.max()))
            edges = (255 * raw.edge_logit[0].sigmoid()).byte()[..., None].expand(-1, -1, 3)
            rgb = resize_image(batch.rgb[0].cpu().numpy(), depth.shape)
            row = np.hstack(
                [rgb, colourise(truth, span), colourise(depth, span), edges.cpu().numpy()]
            )
            self.writer.add_image("picture, truth, depth, edges", row, step, dataformats="HWC")
        shown = ("absolute", "shape", "edge", "ground", "focal", "t")
        return " ".join(
            f"{name}={self.smoothed[name]:.3f}" for name in shown if name in self.smoothed
        )

    def validate(self, step: int, network: Network, tokens: int, samples: Sequence[Sample]) -> None:
        by_source = defaultdict(list)
        for sample, prediction, truth in predictions(network, tokens, samples):
            if errors := depth_errors(prediction.depth, truth, sample.source):
                by_source[sample.source].append(errors["abs_rel"])
        means = {source: float(np.mean(values)) for source, values in by_source.items()}
        for source, mean in means.items():
            self.writer.add_scalar(f"abs_rel/{source}", mean, step)
        tqdm.write(f"step {step} AbsRel: " + ", ".join(f"{s} {m:.3f}" for s, m in means.items()))

    def close(self) -> None:
        self.writer.close()
