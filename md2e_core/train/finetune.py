"""Adapting a model to one recording, with an honest measure of the gain."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from md2e_core.data.readers import Source, list_samples
from md2e_core.data.readers.bag import has_estimated_depth
from md2e_core.data.sample import Sample
from md2e_core.errors import InputError
from md2e_core.estimator import DepthEstimator
from md2e_core.evaluation.scoring import means, score_samples
from md2e_core.model.folder import SHIPPED, ModelFolder
from md2e_core.model.spec import FINE_TUNED_TERMS
from md2e_core.train.augment import Augmentation
from md2e_core.train.data_check import OWN_DEPTH, depth_fault
from md2e_core.train.loop import train
from md2e_core.train.losses import LossWeights
from md2e_core.train.recipe import Recipe
from md2e_core.train.run_folder import RunFolder

HELD_BACK, GAP = 0.2, 0.03  # Shares of the recording. Frames in the gap are too like both sides.
MIN_FRAMES, MAX_MEASURED = 10, 100
FEWEST_STEPS, MOST_STEPS = 120, 1200
MIN_GAIN = 0.05  # Of the error. Less is not worth what the model forgets.


class Outcome(NamedTuple):
    """Mean errors on the frames that were held back."""

    before: dict[str, float]
    after: dict[str, float]

    @property
    def better(self) -> bool:
        return self.after["abs_rel"] < (1 - MIN_GAIN) * self.before["abs_rel"]


def _recipe(
    run: RunFolder, source: Source, model: str | None, steps: int | None, frames: int
) -> Recipe:
    start = "shipped" if not model else model
    if model and model not in SHIPPED:
        start = str(Path(model).expanduser().resolve())
    if stored := run.unfinished():  # It keeps the settings of the release that began it.
        asked = {"data": (source,), "start_from": start, "steps": steps or stored.steps}
        return stored.model_copy(update=asked)
    return Recipe(
        data=(source,),
        start_from=start,
        tokens=ModelFolder(model).spec.tokens,
        terms=FINE_TUNED_TERMS,
        steps=steps or min(max(frames, FEWEST_STEPS), MOST_STEPS),
        accumulate=1,
        learning_rate=5e-5,  # More makes it forget what the recording does not show.
        warmup_steps=10,
        average_steps=20,
        checkpoint_every=50,
        calibration_frames=32,
        # One recording says nothing of the errors elsewhere, so the margins do not learn from it.
        loss=LossWeights(depth=10, absolute=10, gradient=10, error=0),
        # The camera is now always the same one.
        augmentation=Augmentation(zoom_chance=0, aspect_chance=0),
    )


def _split(samples: Sequence[Sample]) -> tuple[list[Sample], list[Sample]]:
    """The frames to measure on, and those to learn."""
    count = round(len(samples) * HELD_BACK)
    held, learnt = samples[:count], samples[count + round(len(samples) * GAP) :]
    return list(held[:: 1 + len(held) // MAX_MEASURED]), list(learnt)


def finetune(
    source: Source, output: Path, model: str | None, steps: int | None, trust_depth: bool = False
) -> Outcome:
    """Write `output`/model. Depth that looks wrong is refused, unless it is trusted."""
    run, samples = RunFolder(output), list_samples(source)
    if len(samples) < MIN_FRAMES:
        raise InputError(
            f"{source.path} has {len(samples)} frames with depth, and {MIN_FRAMES} are needed"
        )
    held, learnt = _split(samples)
    recipe = _recipe(run, source, model, steps, len(learnt))
    estimator = DepthEstimator(run.start if run.start.exists() else model)
    if not (trust_depth or run.checkpoint.exists()):
        own = source.format == "bag" and has_estimated_depth(source)
        if fault := OWN_DEPTH if own else depth_fault(estimator, samples):
            raise InputError(
                f"the depth in {source.path} is refused, as {fault} (--trust-depth trains on it "
                "all the same)"
            )
    before = means(score_samples(estimator, held))
    train(recipe, output, samples=[learnt], validation=held)
    return Outcome(before, means(score_samples(DepthEstimator(run.model), held)))
