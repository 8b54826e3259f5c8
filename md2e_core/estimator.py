"""One picture in, metric depth out."""

import math
import threading
from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np
from pydantic import Field

from md2e_core.backends.engines import Engines, Slot
from md2e_core.backends.protocol import Prediction
from md2e_core.camera import Camera
from md2e_core.errors import BackendError, InputError
from md2e_core.frame import DepthFrame
from md2e_core.model.folder import ModelFolder, ModelPath
from md2e_core.notes import Note
from md2e_core.picture.files import check_size
from md2e_core.picture.framing import disown, placed, predict_fitted, squash, with_maps
from md2e_core.picture.rectify import rectify
from md2e_core.picture.resize import Shape, network_shape
from md2e_core.picture.scene import Box, find_scene, rectified_scene
from md2e_core.picture.upright import turned
from md2e_core.system.strict import Strict

# Given the rectified picture, its camera and the network, it may do without the network.
Carrier = Callable[[np.ndarray, Camera | None, Callable[[], Prediction]], Prediction]
THIN_BORDER = 0.93  # A scene that takes more of the picture is run as it is, and with no note.


class ModelSettings(Strict):
    """`DepthEstimator`'s arguments, as the node and the commands take them."""

    model: str = Field("", description="small, large or a model folder; empty for small.")
    backend: Literal["auto", "tensorrt", "torch", "cpu"] = Field(
        "auto", description="What runs the network."
    )
    precision: Literal["auto", "int8", "fp16", "fp32"] = Field(
        "auto", description="The first precision to try."
    )
    threads: int = Field(
        0, ge=0, le=1024, description="CPU threads for the network; 0 for one a core."
    )
    setting: str = Field("default", description="The network's input size: default or fast.")


class Claim:
    """One camera's hold on its engine, however many other cameras share the estimator.

    It also keeps a hand that passes over the lens from asking for an engine at every width.
    """

    def __init__(self) -> None:
        self.slot: Slot | None = None
        self._first: dict[Shape, Shape] = {}

    def shape(self, whole: Shape, wanted: Shape) -> Shape:
        """The nearer to `wanted` of the whole picture's input shape and its first scene's."""
        return min(self._first.setdefault(whole, wanted), whole, key=partial(squash, wanted))


class DepthEstimator:
    """Holds no state of any one camera, and may be shared between threads.

    `backend` and `precision` name what ran last or, before the first picture, what will be tried.
    """

    def __init__(
        self,
        model: ModelPath = None,
        backend: str = "auto",
        precision: str = "auto",
        threads: int | None = None,
        setting: str = "default",
    ) -> None:
        self.model = ModelFolder(model)
        settings = self.model.spec.tokens
        if setting not in settings:
            raise InputError(f"this model has no setting {setting!r}: choose {', '.join(settings)}")
        if threads is not None and threads < 0:
            raise InputError(f"threads must not be negative, and is {threads}")
        self._tokens = settings[setting]
        self._engines = Engines(self.model, backend, precision, threads)
        self.backend, self.precision = self._engines.candidates[0]
        self.model.encoder_file()  # A first start with no network fails here, not at a frame.
        self._lock = threading.Lock()

    def __call__(
        self,
        rgb: np.ndarray,
        camera: Camera | None = None,
        rotation: int = 0,
        claim: Claim | None = None,
        carrier: Carrier | None = None,
    ) -> DepthFrame:
        """`rgb` is uint8 (H, W, 3). A `camera` with distortion has the picture rectified.

        `rotation` is the degrees clockwise that turn the picture upright. `claim` and `carrier`
        are a stream's.
        """
        if rotation % 90:
            raise InputError(f"rotation must be 0, 90, 180 or 270 degrees, not {rotation}")
        rgb = np.asarray(rgb)
        if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3:
            raise InputError(f"expected a uint8 RGB array (H, W, 3), not {rgb.dtype} {rgb.shape}")
        height, width = rgb.shape[:2]
        check_size(width, height)
        rgb = np.ascontiguousarray(rgb)
        scene = find_scene(rgb)
        unseen = scene.unseen
        if camera is not None:
            lens = camera.fitted(width, height)
            rgb, camera, outside = rectify(rgb, lens)
            if outside is not None:
                scene = rectified_scene(scene, lens)
                unseen = outside if scene.unseen is None else outside | scene.unseen
        claim = claim or Claim()
        box = scene.box if rgb[scene.box].size < THIN_BORDER * rgb.size else None
        infer = partial(self._predict, rgb, box, rotation, claim, bool(scene.problem))
        prediction = carrier(rgb, camera, infer) if carrier and not scene.problem else infer()
        if scene.unseen is not None:
            disown(prediction, scene.unseen)
        if not self.model.spec.finds_ground:
            prediction.ground[:] = np.nan
        camera = camera or Camera.from_relative_focal(width, height, prediction.focal)
        frame = DepthFrame(rgb, camera, prediction, scene.problem, unseen, rotation % 360)
        text = f"{1 - scene.share:.0%} of the picture is a border or is covered, and has no depth"
        return frame.noted(Note("scene", text)) if scene.share < THIN_BORDER else frame

    def _predict(
        self, rgb: np.ndarray, box: Box | None, rotation: int, claim: Claim, blank: bool
    ) -> Prediction:
        """Maps of the whole picture, in its own orientation, from the part in `box` if given."""
        cells = network_shape(rgb.shape[:2], self._tokens)
        whole = cells[::-1] if rotation % 180 else cells
        upright = turned(rgb[box] if box else rgb, rotation)
        wanted = network_shape(upright.shape[:2], self._tokens)
        shape = wanted if blank else claim.shape(whole, wanted)
        run = partial(self._run, shape, claim)
        prediction = predict_fitted(run, upright, shape) if box else run(upright)
        prediction = with_maps(prediction, lambda values: turned(values, -rotation))
        if not box:
            return prediction
        stride = self.model.spec.architecture.output_stride
        return placed(prediction, box, rgb.shape[:2], (cells[0] // stride, cells[1] // stride))

    def _run(self, shape: Shape, claim: Claim, rgb: np.ndarray) -> Prediction:
        slot = claim.slot = self._engines.slot(shape)
        engine, target = self._engines.load(slot, shape)
        with self._lock:
            self.backend, self.precision = target.backend, target.precision
            try:
                prediction = engine(rgb)
                if not math.isfinite(prediction.depth.sum() + prediction.focal):
                    raise BackendError("its output is not finite")
            except (BackendError, RuntimeError) as error:
                slot.loaded = None  # The next picture loads it afresh.
                raise BackendError(f"{target} failed: {error}") from error
        return prediction
