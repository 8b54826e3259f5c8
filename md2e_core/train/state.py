"""All that changes during a run, and its checkpoint."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from md2e_core.errors import ModelError
from md2e_core.model.network import ADDED_LAYERS
from md2e_core.system.files import atomic
from md2e_core.train.losses import Objective
from md2e_core.train.muon import Muon
from md2e_core.train.recipe import Recipe

CHECKPOINT_VERSION = 2  # 1 lacks the network's `ADDED_LAYERS`.
LENS_HEADS = ("network.fov_head.", "network.view_head.")
MOMENTS = ("step", "exp_avg", "exp_avg_sq", "momentum_buffer")
BEGAN_WITH = "give the model that the run began with, as --model or start_from"


def write_tensors(tensors: dict[str, Tensor], path: Path) -> None:
    # The library's own writer hides a full disk in its error type, and makes the file private.
    path.write_bytes(save({name: value.contiguous() for name, value in tensors.items()}))


def read_checkpoint(path: Path, device: str = "cpu") -> dict[str, Tensor]:
    try:
        tensors = load_file(path, device=device)
        if tensors["format_version"] > CHECKPOINT_VERSION:
            raise ModelError(f"{path} was written by a newer release: upgrade md2e_ros")
    except (SafetensorError, KeyError) as error:
        raise ModelError(f"{path} is damaged ({error}): delete it to start again") from error
    return tensors


class TrainingState:
    def __init__(self, objective: Objective, recipe: Recipe) -> None:
        self.recipe, self.step = recipe, 0
        self.parameters = {n: p for n, p in objective.named_parameters() if p.requires_grad}
        self.average = {name: value.detach().clone() for name, value in self.parameters.items()}
        # Muon takes matrices only, so it gets flat views of the kernels.
        self._matrices = {
            name: value.detach().view(len(value), -1)
            for name, value in self.parameters.items()
            if recipe.optimizer == "muon"
            and value.ndim in (2, 4)
            and min(value.shape[:2]) >= 8
            and ".fov_head." not in name
        }
        others = {n: p for n, p in self.parameters.items() if n not in self._matrices}
        adam = torch.optim.AdamW(
            self._groups(others), betas=(0.9, 0.99), weight_decay=recipe.weight_decay, fused=True
        )
        self._optimizers: list[tuple[torch.optim.Optimizer, Mapping[str, Tensor]]] = [
            (adam, others)
        ]
        if self._matrices:
            muon = Muon(self._groups(self._matrices), recipe.weight_decay)
            self._optimizers.append((muon, self._matrices))

    def _groups(self, tensors: Mapping[str, Tensor]) -> list[dict[str, Any]]:
        return [
            {
                "params": [p for n, p in tensors.items() if (".encoder." in n) == in_encoder],
                "factor": self.recipe.encoder_rate_factor if in_encoder else 1.0,
            }
            for in_encoder in (True, False)
        ]

    @property
    def rate(self) -> float:
        recipe = self.recipe
        warm = min(1.0, (self.step + 1) / (recipe.warmup_steps + 1))
        return float(
            recipe.learning_rate * warm * (1 - self.step / recipe.steps) ** recipe.decay_power
        )

    @torch.no_grad()
    def update(self) -> bool:
        """Apply the gradients and advance. Non-finite ones are dropped, and False returned."""
        # Clipped apart, or camera labels would reach depth through the shared norm.
        norms = [
            torch.nn.utils.clip_grad_norm_(
                [p for n, p in self.parameters.items() if n.startswith(LENS_HEADS) == in_head],
                self.recipe.clip_norm,
            )
            for in_head in (True, False)
        ]
        finite = all(norm.isfinite() for norm in norms)
        if finite:
            for name, matrix in self._matrices.items():
                gradient = self.parameters[name].grad
                matrix.grad = None if gradient is None else gradient.reshape(matrix.shape)
            for optimizer, _ in self._optimizers:
                for group in optimizer.param_groups:
                    group["lr"] = self.rate * group["factor"]
                optimizer.step()
            horizon = min(self.recipe.average_steps, 1 + self.step / 10)
            for name, value in self.parameters.items():
                self.average[name].lerp_(value, 1 / horizon)
        for value in self.parameters.values():
            value.grad = None
        self.step += 1
        return finite

    @torch.no_grad()
    def swap_average(self) -> None:
        """Exchange the weights with their moving average. A second call undoes it."""
        for name, value in self.parameters.items():
            held = value.clone()
            value.copy_(self.average[name])
            self.average[name] = held

    def save(self, path: Path) -> None:
        tensors: dict[str, Tensor] = {
            "format_version": torch.tensor(CHECKPOINT_VERSION),
            "step": torch.tensor(self.step),
        }
        for name, value in self.parameters.items():
            tensors |= {f"weight/{name}": value.detach(), f"average/{name}": self.average[name]}
        for optimizer, own in self._optimizers:
            for name, held in own.items():
                tensors |= {f"{k}/{name}": v for k, v in optimizer.state.get(held, {}).items()}
        with atomic(path) as staged:
            write_tensors(tensors, staged)

    @torch.no_grad()
    def restore(self, path: Path) -> None:
        tensors = read_checkpoint(path, str(next(iter(self.average.values())).device))
        try:
            learnt = {n.removeprefix("weight/") for n in tensors if n.startswith("weight/")}
            if surplus := learnt - self.parameters.keys():
                raise KeyError(min(surplus))
            self.step = int(tensors["step"])
            for name, value in self.parameters.items():
                added = name.removeprefix("network.").startswith(ADDED_LAYERS)
                if added and tensors["format_version"] < 2:
                    continue
                value.copy_(tensors[f"weight/{name}"])
                self.average[name].copy_(tensors[f"average/{name}"])
            for optimizer, own in self._optimizers:
                for name, held in own.items():
                    stored = [key for key in MOMENTS if f"{key}/{name}" in tensors]
                    optimizer.state[held] = {
                        key: tensors[f"{key}/{name}"].clone() for key in stored
                    }
        except (KeyError, RuntimeError) as error:
            raise ModelError(f"{path} is of another network ({error}): {BEGAN_WITH}") from error
