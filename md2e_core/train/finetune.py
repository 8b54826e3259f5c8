"""Adapting a model to one camera's recordings, with an honest measure of the gain."""

from collections.abc import Sequence
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

from md2e_core.data.bag_labels import LABELLED, MEASURED, bag_labels
from md2e_core.data.labelling import Labelling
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
    """Mean errors on frames that were held back."""

    against: str
    before: dict[str, float]
    after: dict[str, float]

    @property
    def gain(self) -> float:
        return 1 - self.after["abs_rel"] / self.before["abs_rel"]


def is_better(outcomes: Sequence[Outcome]) -> bool:
    """The first is what was measured. It may cover little, so the labels must not get worse."""
    return outcomes[0].gain > MIN_GAIN and all(outcome.gain > 0 for outcome in outcomes)


def _recipe(
    run: RunFolder, source: Source, model: str | None, steps: int | None, frames: int
) -> Recipe:
    start = model or "shipped"
    if model and model not in SHIPPED:
        start = str(Path(model).expanduser().resolve())
    if stored := run.unfinished():  # It keeps the settings of the release that began it.
        asked = {"data": (source,), "start_from": start, "steps": steps or stored.steps}
        return stored.model_copy(update=asked)
    spec = ModelFolder(model).spec
    return Recipe(
        data=(source,),
        start_from=start,
        tokens=spec.tokens,
        terms=FINE_TUNED_TERMS,
        steps=steps or min(max(frames, FEWEST_STEPS), MOST_STEPS),
        accumulate=1,
        learning_rate=5e-5,  # More makes it forget what the recording does not show.
        warmup_steps=10,
        average_steps=20,
        checkpoint_every=50,
        calibration_frames=32,
        # One recording says nothing of the errors elsewhere, so the margins do not learn from it.
        # Nor is so short a run enough to teach ground to a model that cannot tell it.
        loss=LossWeights(
            depth=10, absolute=10, gradient=10, error=0, ground=1.0 * spec.finds_ground
        ),
        # The camera is now always the same one.
        augmentation=Augmentation(zoom_chance=0, aspect_chance=0),
    )


def _split(samples: Sequence[Sample]) -> tuple[list[Sample], list[Sample]]:
    """The frames to measure on, and those to learn."""
    count = round(len(samples) * HELD_BACK)
    held, learnt = samples[:count], samples[count + round(len(samples) * GAP) :]
    return list(held[:: 1 + len(held) // MAX_MEASURED]), list(learnt)


def _require_frames(what: object, samples: Sequence[Sample]) -> None:
    if len(samples) < MIN_FRAMES:
        raise InputError(f"{what} has {len(samples)} usable frames, and {MIN_FRAMES} are needed")


def _tuned(
    run: RunFolder,
    recipe: Recipe,
    estimator: DepthEstimator,
    learnt: list[Sample],
    held: dict[str, list[Sample]],
) -> list[Outcome]:
    """The last of `held` sets the margins of error."""

    def errors(model: DepthEstimator) -> list[dict[str, float]]:
        # With its calibration, as on the robot, or what that alone mends would count as a gain.
        return [means(score_samples(model, part, calibrated=True)) for part in held.values()]

    before = errors(estimator)
    train(recipe, run.path, samples=[learnt], validation=[*held.values()][-1])
    return list(map(Outcome, held, before, errors(DepthEstimator(run.model))))


def finetune(
    source: Source, output: Path, model: str | None, steps: int | None, trust_depth: bool = False
) -> list[Outcome]:
    """Write `output`/model. Depth that looks wrong is refused, unless it is trusted."""
    run, samples = RunFolder(output), list_samples(source)
    _require_frames(source.path, samples)
    held, learnt = _split(samples)
    recipe = _recipe(run, source, model, steps, len(learnt))
    estimator = DepthEstimator(run.start if run.start.exists() else model)
    if not (trust_depth or run.checkpoint.exists()):
        own = source.format == "bag" and has_estimated_depth(source)
        if fault := OWN_DEPTH if own else depth_fault(estimator, samples):
            raise InputError(
                f"the depth in {source.path} is refused, as {fault} (--trust-depth trains on it "
                "all the same, and --ignore-depth does without it)"
            )
    return _tuned(run, recipe, estimator, learnt, {"depth": held})


def finetune_without_depth(
    how: Labelling, output: Path, model: str | None, steps: int | None
) -> list[Outcome]:
    """Write `output`/labels and `output`/model. The start of each bag is held back."""
    run = RunFolder(output)
    run.unfinished()  # A folder or a model that will not do is refused before the long part.
    estimator = DepthEstimator(run.start if run.start.exists() else model)
    source = Source(
        path=run.labelled(how.model_dump_json(exclude_defaults=True), lambda: bag_labels(how))
    )
    samples, learnt = list_samples(source), list[Sample]()
    held: dict[str, list[Sample]] = {"measurements": [], "labels": []}
    measured = {a.name: b for a, b in pairwise(samples) if b.source == MEASURED}
    labelled = [sample for sample in samples if sample.source == LABELLED]
    _require_frames(" with ".join(map(str, how.bags)), labelled)
    for _, of_one_bag in groupby(labelled, lambda sample: sample.scene):
        start, rest = _split(list(of_one_bag))
        learnt += rest
        held["labels"] += start
        held["measurements"] += [measured[s.name] for s in start if s.name in measured]
    held = {name: part for name, part in held.items() if part}
    if not held:
        raise InputError("each bag is too short to hold any of it back: record longer ones")
    return _tuned(run, _recipe(run, source, model, steps, len(learnt)), estimator, learnt, held)
