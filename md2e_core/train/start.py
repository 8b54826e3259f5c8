"""The network that a run starts from: pretrained encoder, low-rank adapters, earlier weights."""

import pickle
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from md2e_core.errors import ModelError
from md2e_core.model import hub
from md2e_core.model.folder import WEIGHTS, ModelFolder
from md2e_core.model.network import Network
from md2e_core.model.spec import PRESETS
from md2e_core.train.recipe import Recipe

ADAPTED = ("attn.qkv", "attn.proj", "mlp.fc1", "mlp.fc2")


class LowRankLinear(nn.Module):
    """A frozen linear layer plus `up @ down`."""

    def __init__(self, layer: nn.Linear, rank: int) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias
        self.down = nn.Parameter(torch.randn(rank, layer.in_features) / layer.in_features**0.5 / 2)
        self.up = nn.Parameter(torch.zeros(layer.out_features, rank))

    def forward(self, tokens: Tensor) -> Tensor:
        return F.linear(tokens, self.weight, self.bias) + F.linear(
            F.linear(tokens, self.down), self.up
        )


def metric3d_encoder(path: Path) -> dict[str, Tensor]:
    """The encoder of a Metric3D v2 checkpoint, under timm's names."""
    prefix = "depth_model.encoder."
    try:
        stored = torch.load(path, map_location="cpu", weights_only=True)["model_state_dict"]
        state = {
            name.removeprefix(prefix).replace("blocks.0.", "blocks.", 1): value
            for name, value in stored.items()
            if name.startswith(prefix)
        }
        state["reg_token"] = state.pop("register_tokens")
        state["cls_token"] = state["cls_token"] + state["pos_embed"][:, :1]
        state["pos_embed"] = state["pos_embed"][:, 1:]
    except (KeyError, RuntimeError, EOFError, pickle.UnpicklingError) as error:
        raise ModelError(f"{path} is not a Metric3D v2 ViT checkpoint: {error!r}") from error
    state.pop("mask_token", None)
    return state


def earlier_model(recipe: Recipe) -> ModelFolder | None:
    if recipe.start_from is None:
        return None
    return ModelFolder(None if recipe.start_from == "shipped" else recipe.start_from)


def starting_network(recipe: Recipe) -> Network:
    torch.manual_seed(recipe.seed)
    if earlier := earlier_model(recipe):
        return _continued(earlier, recipe)
    network = Network(
        PRESETS[recipe.preset].model_copy(update=recipe.model_dump(include={"sqe", "class_token"}))
    )
    if recipe.metric3d_checkpoint:
        state = metric3d_encoder(recipe.metric3d_checkpoint)
    else:
        state = load_file(hub.encoder_file(network.architecture))
    try:
        network.encoder.load_state_dict(state)
    except RuntimeError as error:
        raise ModelError(f"the checkpoint does not fit the `{recipe.preset}` preset") from error
    _adapt(network, recipe, {})
    return network


def _continued(earlier: ModelFolder, recipe: Recipe) -> Network:
    if recipe.trains_whole_encoder:
        return Network.load(earlier).requires_grad_(True)
    network = Network(earlier.spec.architecture)
    network.encoder.load_state_dict(load_file(earlier.encoder_file()))
    trained = load_file(earlier.path / WEIGHTS)
    _adapt(network, recipe, trained)
    network.load_state_dict(network.state_dict() | trained)
    return network


def _adapt(network: Network, recipe: Recipe, trained: dict[str, Tensor]) -> None:
    """Freeze the encoder and add adapters. Those in `trained` keep their own rank."""
    if recipe.trains_whole_encoder:
        return
    network.encoder.requires_grad_(False)
    for index in range(len(network.encoder.blocks)):
        for name in (f"encoder.blocks.{index}.{part}" for part in ADAPTED):
            down = trained.get(f"{name}.down")
            if down is not None or (
                index + 1 >= recipe.lora_from_block and not recipe.cache_features
            ):
                layer = network.get_submodule(name)
                assert isinstance(layer, nn.Linear)
                rank = recipe.lora_rank if down is None else len(down)
                adapted = LowRankLinear(layer, rank)
                network.set_submodule(
                    name, adapted.requires_grad_(False) if recipe.cache_features else adapted
                )
