"""Frames whose geometry is known exactly."""

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from md2e_core import Camera, DepthEstimator, DepthFrame, DepthStream, Scanner
from md2e_core.backends.protocol import Prediction
from md2e_core.data.render import places, things
from md2e_core.data.render.scene import Scene
from md2e_core.data.render.shading import Renderer
from md2e_core.picture.framing import with_maps
from md2e_core.picture.resize import resize_map

CAMERA = Camera.from_fov(160, 120, 65)


def frame_of(depth, size=1, scale_error=0.01, **maps):
    """A frame whose network output is `depth`, (120, 160), for a picture `size` times as large."""
    depth = np.asarray(depth, np.float32)
    zero = np.zeros_like(depth)
    maps = {"edges": zero, "sky": zero, "error": zero + 0.05, "ground": zero * np.nan} | maps
    camera = CAMERA.resized(160 * size, 120 * size)
    rgb = np.zeros((*camera.shape, 3), np.uint8)
    whole = {"score": 5.0, "focal": 0.9, "focal_power": 0.5, "scale_error": scale_error}
    return DepthFrame(rgb, camera, Prediction(depth, **maps, **whole))


def room(height=1.0, wall=5.0):
    """A level camera `height` above a floor that ends at a wall."""
    down = np.maximum(CAMERA.rays()[..., 1], 1e-6)
    return np.minimum(height / down, wall)


class Told(DepthEstimator):
    """In the network's place, gives the depth that it was told. All after that is the product's."""

    def told(self, depth, **maps):
        self.model.spec = self.model.spec.model_copy(update={"finds_ground": True})
        self.prediction = frame_of(depth, scale_error=0.15, **maps).prediction
        return self

    def _predict(self, *_):
        return with_maps(self.prediction, np.copy)


def landmarks(truth, count=60, wrong=0.1, camera=CAMERA, seed=1):
    rng = np.random.default_rng(seed)
    points = camera.unproject(truth.astype(np.float32)).reshape(-1, 3)
    factors = rng.normal(1, 0.02, count)
    factors[: int(wrong * count)] = np.exp(rng.uniform(-1, 1, int(wrong * count)))
    return points[rng.choice(truth.size, count, replace=False)] * factors[:, None]


FLOOR = ((-9, -9, -1), (20, 9, 0))
WALL = ((5, -9, 0), (6, 9, 9))


def mount_of(height=0.3, pitch=10.0, x=0.0, yaw=0.0):
    """From the optical frame of a camera at `x` that looks down by `pitch` degrees."""
    turn = Rotation.from_euler("ZY", (yaw, pitch), degrees=True).as_matrix()
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = turn @ [[0, 0, 1], [-1, 0, 0], [0, -1, 0]], (x, 0, height)
    return matrix


def view_of(boxes, pose, size=2):
    """A mottled picture, its depth and its ground. A box is its lowest and its highest corner."""
    camera = CAMERA.resized(160 * size, 120 * size)
    rays = camera.rays() @ pose[:3, :3].T + 1e-9
    ends = (np.array(boxes, float) - pose[:3, 3])[:, :, None, None] / rays
    enters, leaves = ends.min(1).max(-1), ends.max(1).min(-1)
    depths = np.where((enters < leaves) & (enters > 0), enters, 30)
    depth, which = depths.min(0), depths.argmin(0)
    points = pose[:3, 3] + depth[..., None] * rays
    waves = np.sin(points @ np.random.default_rng(0).normal(0, 12, (3, 12))).sum(-1)
    tints = np.random.default_rng(1).uniform(70, 180, (len(boxes), 3))
    rgb = (tints[which] + 14 * waves[..., None]).clip(0, 255).astype(np.uint8)
    tops = np.array(boxes)[:, 1, 2]
    ground = (tops[which] <= 0) & (abs(points[..., 2] - tops[which]) < 1e-4)
    depth, ground = (
        resize_map(m.astype(np.float32), (120, 160), cv2.INTER_NEAREST_EXACT)
        for m in (depth, ground)
    )
    return rgb, depth, ground


class Rover:
    """A stream on a ground robot, whose network gives the true depth times `gain`."""

    def __init__(self, period=0.1, **settings):
        self.stream = DepthStream(Told(), use_focal_length=False, **settings)
        self.scanner, self.period, self.time = Scanner(), period, 0.0

    def look(self, boxes, true=None, gain=1.0, **given):
        """`true` is the camera's real pose; `given` holds the `mount` and `pose` that TF says."""
        rgb, self.truth, ground = view_of(boxes, mount_of() if true is None else true)
        self.stream.estimator.told(gain * self.truth, ground=ground)
        self.time += self.period
        self.frame = self.stream.step(rgb, self.time, CAMERA.resized(320, 240), **given)
        self.ranges = self.scanner(self.frame)
        self.off = float(np.abs(self.frame.prediction.depth / self.truth - 1).mean())
        return self.ranges[180]  # Straight ahead.


def room_with_a_box():
    """A rendered VGA picture from `mount_of()`, and its camera. The box is 1.2 m ahead."""
    scene, camera = Scene(np.random.default_rng(11)), Camera.from_fov(640, 480, 70)
    places.shell(scene, 7, 4, 2.5, (things.against_wall,), 4, litter=0)
    scene.box((1.35, 0, 0), (0.3, 0.3, 0.15), scene.material("print", 0.3))
    turn = mount_of()[:3, :3]
    view = Renderer(scene).render(camera, mount_of()[:3, 3], turn, np.array([0, 0, 1.9]))
    return view.rgb, camera


def as_tf(matrix):
    """Its translation, and its rotation as x, y, z and w."""
    return matrix[:3, 3].tolist(), Rotation.from_matrix(matrix[:3, :3]).as_quat().tolist()
