"""Adapting a model to one recording, with an honest measure of the gain."""

from pathlib import Path

from md2e_core.data.readers import Source, list_samples
from md2e_core.errors import InputError
from md2e_core.estimator import DepthEstimator
from md2e_core.evaluation.scoring import means, score_samples
from md2e_core.model.folder import ModelFolder
from md2e_core.model.spec import FINE_TUNED_TERMS
from md2e_core.train.augment import Augmentation
from md2e_core.train.loop import train
from md2e_core.train.losses import LossWeights
from md2e_core.train.recipe import Recipe

HELD_BACK, GAP = 0.2, 0.03  # Shares of the recording. Frames in the gap are too like both sides.
MIN_FRAMES, MAX_MEASURED = 10, 100
FEWEST_STEPS, MOST_STEPS = 120, 1200


def finetune(
    source: Source, output: Path, model: str | None, steps: int | None
) -> dict[str, dict[str, float]]:
    """Write `output`/model. Returns the errors on the held-back start, `before` and `after`."""
    samples = list_samples(source)
    if len(samples) < MIN_FRAMES:
        raise InputError(
            f"{source.path} has {len(samples)} frames with depth, and {MIN_FRAMES} are needed"
        )
    count = round(len(samples) * HELD_BACK)
    held, learnt = samples[:count], samples[count + round(len(samples) * GAP) :]
    held = held[:: 1 + len(held) // MAX_MEASURED]
    recipe = Recipe(
        data=(source,),
        start_from=str(ModelFolder(model).path) if model else "shipped",
        tokens=ModelFolder(model).spec.tokens,
        terms=FINE_TUNED_TERMS,
        steps=steps or min(max(len(learnt), FEWEST_STEPS), MOST_STEPS),
        accumulate=1,
        learning_rate=5e-5,  # More makes it forget what the recording does not show.
        warmup_steps=10,
        average_steps=20,
        checkpoint_every=50,
        calibration_frames=32,
        loss=LossWeights(depth=10, absolute=10, gradient=10, error=0.3),
        # The camera is now always the same one.
        augmentation=Augmentation(zoom_chance=0, aspect_chance=0),
    )
    before = means(score_samples(DepthEstimator(model), held))
    train(recipe, output, samples=[learnt], validation=held)
    return {"before": before, "after": means(score_samples(DepthEstimator(output / "model"), held))}
