"""The training loop, for one process or for many under torchrun."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from pathlib import Path

import torch
from torch import distributed
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader
from tqdm import tqdm

from md2e_core.data.readers import list_samples
from md2e_core.data.sample import Sample
from md2e_core.errors import InputError, Md2eError
from md2e_core.model.network import Raw
from md2e_core.train.batches import Batches
from md2e_core.train.cached import CachedBatches
from md2e_core.train.losses import Batch, Objective
from md2e_core.train.monitor import Monitor
from md2e_core.train.package import write_model
from md2e_core.train.recipe import Recipe
from md2e_core.train.run_folder import RunFolder
from md2e_core.train.start import starting_network
from md2e_core.train.state import TrainingState

MAX_NON_FINITE_STEPS = 20
log = logging.getLogger("md2e")


@contextmanager
def process_group() -> Iterator[tuple[int, int, torch.device]]:
    """This process's rank, the number of processes, and its device."""
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
    if "WORLD_SIZE" not in os.environ:
        yield 0, 1, device
        return
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield distributed.get_rank(), distributed.get_world_size(), device
    finally:
        distributed.destroy_process_group()


def _autocast_type(recipe: Recipe, device: torch.device) -> torch.dtype | None:
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    mixed = recipe.precision == "bf16" or (recipe.precision == "auto" and native)
    return torch.bfloat16 if mixed else None


def train(
    recipe: Recipe,
    output: Path,
    root: Path = Path(),
    samples: Sequence[list[Sample]] = (),
    validation: Sequence[Sample] = (),
) -> None:
    """Run or resume `recipe`, and write `output`/model. Data paths are relative to `root`."""
    run = RunFolder(output)
    with ExitStack() as held:
        with process_group() as (rank, world, device):
            begun = run.as_begun(recipe)
            network = starting_network(begun).to(device)
            network.recompute = recipe.gradient_checkpointing
            if device.type == "cpu":  # There, fused attention takes 2.5 times as long in BF16.
                network.unfuse_attention()
            batches = Batches(recipe, root, network.architecture.output_stride, samples)
            validation = validation or [
                s for part in recipe.validation for s in list_samples(part, root)
            ]
            held_out = [s for part in recipe.held_out for s in list_samples(part, root)]
            if rank == 0:
                held.enter_context(run.claimed(recipe))
            drawn: Batches | CachedBatches = batches
            if recipe.cache_features:
                drawn = CachedBatches(batches, network)
                drawn.compute(network, _autocast_type(recipe, device), rank, world)
                if world > 1:
                    distributed.barrier()
                drawn.index()

            objective = Objective(network, recipe.loss, _autocast_type(recipe, device)).to(device)
            state = TrainingState(objective, recipe)
            shared = (
                DistributedDataParallel(objective, find_unused_parameters=True)
                if world > 1
                else None
            )
            if run.checkpoint.exists():
                state.restore(run.checkpoint)
                log.info("resuming at step %d", state.step)
            monitor = None
            if rank == 0:
                begun = run.keep_start(begun)
                monitor = held.enter_context(closing(Monitor(output, state.step)))

            per_step = recipe.accumulate * world
            numbers = range(state.step * per_step + rank, recipe.steps * per_step, world)
            steps = _steps(state, objective, shared, _checked(drawn, numbers, device))
            bar = tqdm(steps, initial=state.step, total=recipe.steps, disable=rank > 0, unit="step")
            for rate, terms, batch, raw in bar:
                if monitor is None:
                    continue
                bar.set_postfix_str(monitor.step(state.step, rate, terms, batch, raw), False)
                if state.step % recipe.checkpoint_every == 0 or state.step == recipe.steps:
                    state.save(run.checkpoint)
                if validation and state.step % recipe.validate_every == 0:
                    state.swap_average()
                    monitor.validate(state.step, network, recipe.tokens["default"], validation)
                    state.swap_average()
        if monitor:
            state.swap_average()
            write_model(network, begun, batches, validation, held_out, run.model)


def _steps(
    state: TrainingState,
    objective: Objective,
    shared: DistributedDataParallel | None,
    loader: Iterator[Batch],
) -> Iterator[tuple[float, dict[str, torch.Tensor], Batch, Raw]]:
    """Take the steps that are left. After each: its rate, and its last losses, batch and output."""
    recipe, non_finite = state.recipe, 0
    while state.step < recipe.steps:
        for remaining in reversed(range(recipe.accumulate)):
            batch = next(loader)
            with shared.no_sync() if shared and remaining else nullcontext():
                loss, terms, raw = (shared or objective)(batch)
                (loss / recipe.accumulate).backward()
        rate = state.rate
        non_finite = 0 if state.update() else non_finite + 1
        if non_finite:
            log.warning("step %d was skipped: its gradients were not finite", state.step)
        if non_finite >= MAX_NON_FINITE_STEPS:
            raise Md2eError(f"{non_finite} steps in a row were not finite: lower learning_rate")
        yield rate, terms, batch, raw


def _checked(
    batches: Batches | CachedBatches, numbers: range, device: torch.device
) -> Iterator[Batch]:
    """The batches on the device. Each corrupt sample is named once, up to the recipe's limit."""
    recipe, corrupt = batches.recipe, set[str]()
    pin = device.type == "cuda"
    for batch, faults in DataLoader(
        batches, None, sampler=numbers, num_workers=recipe.workers, pin_memory=pin
    ):
        for fault in set(faults) - corrupt:
            log.warning("skipped: %s", fault)
            corrupt.add(fault)
        if len(corrupt) > recipe.max_corrupt_samples:
            raise InputError(f"{len(corrupt)} samples are corrupt, more than max_corrupt_samples")
        yield Batch(*(part.to(device, non_blocking=pin) for part in batch))
