"""A stored model: its description, weightless graph, weights and calibration. No torch."""

import hashlib
import json
import os
from pathlib import Path

import numpy as np
from pydantic import ValidationError
from safetensors.numpy import load_file

from md2e_core.errors import ModelError, describe
from md2e_core.model import hub
from md2e_core.model.spec import FORMAT_VERSION, ModelSpec
from md2e_core.system.files import sha256

SHIPPED = {name: Path(__file__).parents[1] / "weights" / name for name in ("small", "large")}
SPEC = "model.json"
GRAPH = "graph.onnx"
WEIGHTS = "weights.safetensors"
CALIBRATION = "calibration.safetensors"
REFERENCE = "reference.safetensors"
ENCODER = "encoder.safetensors"  # Only in models that do not take their encoder from the hub.

Tensors = dict[str, np.ndarray]
ModelPath = str | os.PathLike[str] | None


class ModelFolder:
    """Opening checks every file against its hash. A name of `SHIPPED` opens that model."""

    def __init__(self, path: ModelPath = None) -> None:
        path = path or "small"
        self.path = SHIPPED.get(path) or Path(path).expanduser().resolve()  # type: ignore[arg-type]
        self.spec = self._read_spec()
        for name in sorted({GRAPH, WEIGHTS, CALIBRATION, REFERENCE, *self.spec.sha256}):
            file = self.path / name
            if not file.is_file():
                raise ModelError(f"{file} is missing: copy the whole model folder again")
            if sha256(file) != self.spec.sha256.get(name):
                raise ModelError(
                    f"{file} is truncated or belongs to another model: "
                    "copy the whole model folder again"
                )

    def _read_spec(self) -> ModelSpec:
        advice = (
            "give small, large, or a folder written by training (DIR/model) or by `md2e export`"
        )
        file = self.path / SPEC
        if not file.is_file():
            raise ModelError(f"{self.path} is not a model folder, as it holds no {SPEC}: {advice}")
        try:
            fields = json.loads(file.read_bytes())
            if fields["format_version"] > FORMAT_VERSION:
                raise ModelError(f"{file} was written by a newer release: upgrade md2e_ros")
            return ModelSpec.model_validate(fields)
        except ValidationError as error:
            raise ModelError(f"{file} is invalid ({describe(error)}): {advice}") from error
        except (ValueError, KeyError, TypeError) as error:
            raise ModelError(f"{file} is damaged or not an MD2E description: {advice}") from error

    @property
    def fingerprint(self) -> str:
        """Changes whenever the model's outputs can."""
        return hashlib.sha256(repr(sorted(self.spec.sha256.items())).encode()).hexdigest()

    def encoder_file(self) -> Path:
        if ENCODER in self.spec.sha256:
            return self.path / ENCODER
        return hub.encoder_file(self.spec.architecture)

    def read(self, name: str) -> Tensors:
        return load_file(self.path / name)

    def weights(self) -> Tensors:
        """Every float32 parameter of the network, with the low-rank changes merged in."""
        encoder = {
            f"encoder.{name}": value for name, value in load_file(self.encoder_file()).items()
        }
        trained = self.read(WEIGHTS)
        weights = encoder | {name: value.astype(np.float32) for name, value in trained.items()}
        for layer in [name.removesuffix(".down") for name in weights if name.endswith(".down")]:
            change = weights.pop(f"{layer}.up") @ weights.pop(f"{layer}.down")
            weights[f"{layer}.weight"] = weights[f"{layer}.weight"] + change
        return weights
