"""Turning a trained network into a model folder that every backend loads."""

import shutil
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from md2e_core.backends.self_check import check_picture
from md2e_core.data.sample import Sample
from md2e_core.model import folder as names
from md2e_core.model import hub
from md2e_core.model.export import export_graph
from md2e_core.model.network import Network
from md2e_core.model.spec import FORMAT_VERSION, OUTPUTS, ModelSpec
from md2e_core.picture.resize import network_shape, resize_image
from md2e_core.system.files import atomic, sha256
from md2e_core.train.batches import Batches
from md2e_core.train.margins import relative_error, widen_margins
from md2e_core.train.recipe import Recipe
from md2e_core.train.start import LowRankLinear, earlier_model
from md2e_core.train.state import write_tensors

GROUND_BATCHES = 16  # If none of these shows ground, there was too little to learn it from.


def _calibration(network: Network, batches: Batches, frames: int) -> dict[str, Tensor]:
    """For INT8: minimum, maximum and mean by channel of layers' inputs and of qkv's output."""
    seen = defaultdict(list)

    def note(name: str, layer: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
        maps = {name: inputs[0]} | ({f"{name}.output": output} if name.endswith(".qkv") else {})
        for key, values in maps.items():
            rows = (values.movedim(1, -1) if isinstance(layer, nn.Conv2d) else values).flatten(
                0, -2
            )
            seen[key].append(torch.stack([rows.amin(0), rows.amax(0), rows.mean(0)]))

    layers = {
        n: m
        for n, m in network.named_modules()
        if isinstance(m, nn.Linear | nn.Conv2d | LowRankLinear)
    }
    hooks = [layer.register_forward_hook(partial(note, name)) for name, layer in layers.items()]
    for number in range(max(1, frames // batches.recipe.batch)):
        network(batches[number][0].rgb)
    for hook in hooks:
        hook.remove()
    stacks = {name: torch.stack(parts) for name, parts in seen.items()}
    return {
        name: torch.stack([s[:, 0].amin(0), s[:, 1].amax(0), s[:, 2].mean(0)])
        for name, s in stacks.items()
    }


def _teaches_ground(batches: Batches) -> bool:
    labelled = ((batches[number][0].ground == 1).any() for number in range(GROUND_BATCHES))
    return bool(batches.recipe.loss.ground) and any(labelled)


def _write_weights(network: Network, recipe: Recipe, folder: Path) -> None:
    state, earlier = network.state_dict(), earlier_model(recipe)
    encoder = {
        name.removeprefix("encoder."): state.pop(name)
        for name in list(state)
        if name.startswith("encoder.") and not name.endswith((".up", ".down"))
    }
    write_tensors({name: value.half() for name, value in state.items()}, folder / names.WEIGHTS)
    inherited = earlier and earlier.spec.sha256.get(names.ENCODER) not in (
        None,
        *hub.SHA256.values(),
    )
    if recipe.trains_whole_encoder or recipe.metric3d_checkpoint or inherited:
        write_tensors(encoder, folder / names.ENCODER)


@torch.no_grad()
def write_model(
    network: Network,
    recipe: Recipe,
    batches: Batches,
    validation: Sequence[Sample],
    held_out: Sequence[Sample],
    output: Path,
) -> None:
    tokens, earlier = recipe.tokens["default"], earlier_model(recipe)
    trained_on = [sample for samples in batches.samples for sample in samples]
    measured_on = validation or trained_on[:: max(1, len(trained_on) // recipe.calibration_frames)]
    network.recompute = False
    widen_margins(network.eval(), tokens, held_out or validation)
    worst_error = relative_error(network, tokens, held_out or measured_on)
    own_camera = len(recipe.data) == 1 and not recipe.augmentation.zoom_chance
    if earlier and own_camera:  # One recording says nothing of the errors elsewhere.
        worst_error = max(worst_error, earlier.spec.relative_error)
    for name, value in network.cpu().named_parameters():
        if not name.startswith("encoder.") or name.endswith((".up", ".down")):
            value.copy_(value.half())  # As they are stored, so that the reference is exact.
    with atomic(output) as folder:
        folder.mkdir()
        _write_weights(network, recipe, folder)
        write_tensors(
            _calibration(network, batches, recipe.calibration_frames), folder / names.CALIBRATION
        )
        picture = check_picture()
        image = torch.from_numpy(resize_image(picture, network_shape(picture.shape[:2], tokens)))[
            None
        ]
        write_tensors(
            {"image": image, **dict(zip(OUTPUTS, network(image).outputs(), strict=True))},
            folder / names.REFERENCE,
        )
        if earlier and earlier.spec.format_version == FORMAT_VERSION:
            shutil.copyfile(earlier.path / names.GRAPH, folder / names.GRAPH)
        else:
            onnx.save(export_graph(network.architecture), folder / names.GRAPH)
        spec = ModelSpec(
            architecture=network.architecture,
            tokens=recipe.tokens,
            sources=tuple(
                sorted(
                    {s.source for s in trained_on}.union(earlier.spec.sources if earlier else ())
                )
            ),
            terms=" ".join(
                dict.fromkeys([recipe.terms, earlier.spec.terms if earlier else ""])
            ).strip(),
            relative_error=worst_error,
            finds_ground=bool(earlier and earlier.spec.finds_ground) or _teaches_ground(batches),
            own_camera=own_camera,
            sha256={file.name: sha256(file) for file in sorted(folder.iterdir())},
        )
        (folder / names.SPEC).write_text(spec.model_dump_json(indent=2) + "\n", encoding="utf-8")
