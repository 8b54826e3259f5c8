"""A run's folder. It keeps the recipe and the starting model, so an upgrade cannot change them."""

import fnmatch
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml

from md2e_core.data.index_writer import write_index
from md2e_core.data.sample import Truth
from md2e_core.errors import InputError, ModelError
from md2e_core.model.folder import SPEC, ModelFolder
from md2e_core.system.files import atomic, require_new, workspace
from md2e_core.train.recipe import Recipe, read_recipe
from md2e_core.train.start import earlier_model
from md2e_core.train.state import BEGAN_WITH, read_checkpoint

ORIGIN = "origin.json"
Frames = Iterator[tuple[Truth, dict[str, object]]]


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path, self._recipe = path, path / "recipe.yaml"
        self.start, self.model = path / "start", path / "model"
        self._labels = path / "labels"
        self.checkpoint = path / "checkpoint.safetensors"

    def unfinished(self) -> Recipe | None:
        """The recipe of the run that is to be resumed, or None. Any other content is refused."""
        if self._recipe.is_file() and not self.model.exists():
            return read_recipe(self._recipe)
        own = [self._labels] if (self._labels / ORIGIN).is_file() else []
        require_new(self.path, may_be_mounted=True, apart_from=own)
        return None

    def labelled(self, origin: str, make: Callable[[], Frames]) -> Path:
        """The folder of this run's labels, which are made only once. `origin` says from what."""
        if not self._labels.exists():
            if self._recipe.exists():
                raise InputError(f"{self.path} holds a run on depth; choose another folder")
            with atomic(self._labels) as staged:
                write_index(staged, make())
                (staged / ORIGIN).write_text(origin, encoding="utf-8")
        if (self._labels / ORIGIN).read_text(encoding="utf-8") != origin:
            raise InputError(
                f"{self.path} holds labels of other bags or settings; choose another folder"
            )
        return self._labels.resolve()

    @contextmanager
    def claimed(self, recipe: Recipe) -> Iterator[None]:
        """Hold a new folder, or one with an unfinished run of this recipe, against other runs."""
        with workspace(self.path, inside=True):
            if (stored := self.unfinished()) is None:
                with atomic(self._recipe) as staged:
                    fields = recipe.model_dump(mode="json")
                    staged.write_text(yaml.safe_dump(fields, sort_keys=False))
            elif not self._continues(stored, recipe):
                raise InputError(
                    f"{self.path} holds a run of another recipe; choose another folder"
                )
            yield

    def _continues(self, stored: Recipe, recipe: Recipe) -> bool:
        """The starting model may have moved, or lost its name to newer weights."""
        if stored.start_from and stored != recipe and (given := earlier_model(recipe)):
            if self.start.exists() and ModelFolder(self.start).fingerprint != given.fingerprint:
                return False
            stored = stored.model_copy(update={"start_from": recipe.start_from})
        return stored == recipe

    def as_begun(self, recipe: Recipe) -> Recipe:
        """`recipe`, changed so that it builds the network that this run began with."""
        if recipe.start_from and self.start.exists():
            return recipe.model_copy(update={"start_from": str(self.start.resolve())})
        if not self.checkpoint.exists() or not (given := earlier_model(recipe)):
            return recipe
        tensors = read_checkpoint(self.checkpoint)
        if tensors["format_version"] > 1:
            return recipe
        if recipe.start_from not in ("shipped", "small"):
            if given.spec.format_version > 2:
                raise ModelError(f"{given.path} is newer than {self.checkpoint}: {BEGAN_WITH}")
            return recipe
        # It began with weights that are no longer shipped, and holds all that they had learnt.
        downs = fnmatch.filter(tensors, "weight/*.down")
        ranks = {int(name.split(".")[3]): len(tensors[name]) for name in downs}
        fields = {
            "start_from": None,
            "metric3d_checkpoint": None,
            "preset": "small",
            "class_token": True,
            "sqe": "weighed" if "weight/network.score_power" in tensors else True,
            "lora_from_block": min(ranks, default=0) + 1,
            "lora_rank": max(ranks.values(), default=0),
            "terms": f"{recipe.terms} {given.spec.terms}",
        }
        return recipe.model_copy(update=fields)

    def keep_start(self, begun: Recipe) -> Recipe:
        """Copy the starting model, and return a recipe that names the copy."""
        if not self.start.exists() and (model := earlier_model(begun)):
            with atomic(self.start) as staged:
                staged.mkdir()
                for name in (SPEC, *model.spec.sha256):
                    shutil.copyfile(model.path / name, staged / name)
        return self.as_begun(begun)
