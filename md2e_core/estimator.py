"""One picture in, metric depth out."""

import math
import threading
from typing import Literal

import numpy as np
from pydantic import Field

from md2e_core.backends.engines import Engines
from md2e_core.backends.protocol import Prediction
from md2e_core.camera import Camera
from md2e_core.errors import BackendError, InputError
from md2e_core.frame import DepthFrame
from md2e_core.model.folder import ModelFolder, ModelPath
from md2e_core.picture.blank import blankness
from md2e_core.picture.files import check_size
from md2e_core.picture.rectify import rectify
from md2e_core.picture.resize import network_shape
from md2e_core.picture.upright import turned
from md2e_core.system.strict import Strict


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
        self, rgb: np.ndarray, camera: Camera | None = None, rotation: int = 0
    ) -> DepthFrame:
        """`rgb` is uint8 (H, W, 3). A `camera` with distortion has the picture rectified.

        `rotation` is the degrees clockwise that turn the picture upright.
        """
        if rotation % 90:
            raise InputError(f"rotation must be 0, 90, 180 or 270 degrees, not {rotation}")
        rgb = np.asarray(rgb)
        if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3:
            raise InputError(f"expected a uint8 RGB array (H, W, 3), not {rgb.dtype} {rgb.shape}")
        height, width = rgb.shape[:2]
        check_size(width, height)
        rgb, unseen = np.ascontiguousarray(rgb), None
        if camera is not None:
            rgb, camera, unseen = rectify(rgb, camera.fitted(width, height))
        prediction = self._predict(turned(rgb, rotation))
        prediction = Prediction._make(
            turned(part, -rotation) if isinstance(part, np.ndarray) else part for part in prediction
        )
        if not self.model.spec.finds_ground:
            prediction.ground[:] = np.nan
        camera = camera or Camera.from_relative_focal(width, height, prediction.focal)
        return DepthFrame(rgb, camera, prediction, blankness(rgb), unseen, rotation % 360)

    def _predict(self, rgb: np.ndarray) -> Prediction:
        with self._lock:
            engine, target = self._engines.get(network_shape(rgb.shape[:2], self._tokens))
            self.backend, self.precision = target.backend, target.precision
            try:
                prediction = engine(rgb)
                if not math.isfinite(prediction.depth.sum() + prediction.focal):
                    raise BackendError("its output is not finite")
            except (BackendError, RuntimeError) as error:
                self._engines.unload()  # The next picture loads it afresh.
                raise BackendError(f"{target} failed: {error}") from error
        return prediction
