"""Augmentation that makes a new camera of a real frame."""

import math
from dataclasses import replace

import cv2
import numpy as np
from pydantic import Field, PositiveFloat

from md2e_core.camera import Camera
from md2e_core.data.ground import SPARSE_BELOW
from md2e_core.data.readers.source import Zoom
from md2e_core.data.sample import Truth
from md2e_core.picture.resize import Shape, resize_image
from md2e_core.system.strict import Strict


class Augmentation(Strict):
    zoom: Zoom = (0.85, 2.0)
    zoom_chance: float = Field(0.6, ge=0, le=1)
    roll: float = Field(5.0, ge=0, le=180)  # Degrees.
    flip: bool = True
    colour: float = Field(1.0, ge=0, le=2)  # Strength of exposure and colour changes.
    sharpness: float = Field(0.0, ge=0, le=1)  # Of random blurring and sharpening.
    damage_chance: float = Field(0.12, ge=0, le=1)  # Of each of blur, noise and JPEG.
    cheap_lens_chance: float = Field(0.0, ge=0, le=1)  # Of barrel distortion and a colour cast.
    aspect_chance: float = Field(0.25, ge=0, le=1)  # Of a batch getting one of these:
    aspects: tuple[PositiveFloat, ...] = Field(
        (9 / 16, 3 / 4, 1, 4 / 3, 3 / 2, 16 / 9, 16 / 9, 2.2), min_length=1
    )


def trimmed(truth: Truth, border: int) -> Truth:
    """Without a frame of `border` pixels, which would give the camera away."""
    if not border:
        return truth
    rgb, depth, camera, ground = truth
    inset = round(border * depth.shape[0] / rgb.shape[0])
    rgb, inner = (
        rgb[border:-border, border:-border],
        tuple(slice(inset, n - inset) for n in depth.shape),
    )
    camera = camera and camera.cropped(border, border, *rgb.shape[1::-1])
    return Truth(rgb, depth[inner], camera, None if ground is None else ground[inner])


def stretched(truth: Truth, span: Zoom, rng: np.random.Generator) -> Truth:
    """The same picture through another lens, of a world stretched along the axis to match.

    Widths, heights and the camera's height stay true. No crop can give a wider lens, and this can.
    """
    factor, camera = log_uniform(span, rng), truth.camera
    camera = camera and replace(camera, fx=factor * camera.fx, fy=factor * camera.fy)
    return truth._replace(depth=factor * truth.depth, camera=camera)


def log_uniform(span: Zoom, rng: np.random.Generator) -> float:
    return math.exp(rng.uniform(*np.log(span)))


def reproject(truth: Truth, view: Camera, rotation: np.ndarray, stride: int, border: int) -> Truth:
    """What `view` sees from the same spot, turned by `rotation` (old frame to new).

    Depth comes at 1/stride of the view's size. Turning changes z, though not distance.
    """
    rgb, depth, camera, ground = truth
    assert camera is not None
    double = view.resized(2 * view.width, 2 * view.height)
    if (shrink := double.fx / camera.fx) < 0.7:
        rgb = resize_image(rgb, (round(camera.height * shrink), round(camera.width * shrink)))
    warp = double.matrix @ rotation @ np.linalg.inv(camera.resized(*rgb.shape[1::-1]).matrix)
    rgb = cv2.warpPerspective(
        rgb, warp, double.shape[::-1], borderMode=border, borderValue=(255,) * 3
    )

    old = camera.resized(*depth.shape[::-1])
    new = view.resized(view.width // stride, view.height // stride)
    maps = np.dstack([depth, depth * np.nan if ground is None else ground])
    known = ~np.isnan(depth)
    if np.count_nonzero(known) < SPARSE_BELOW * depth.size:
        depth, ground = cv2.split(_move_points(maps, known, old, new, rotation))
    else:
        warp = new.matrix @ rotation @ np.linalg.inv(old.matrix)
        maps = cv2.warpPerspective(
            maps, warp, new.shape[::-1], flags=cv2.INTER_NEAREST, borderValue=(math.nan,) * 2
        )
        (depth, ground), (x, y) = cv2.split(maps), new.slopes()
        np.divide(depth, x * rotation[0, 2] + y * rotation[1, 2] + rotation[2, 2], out=depth)
        depth[depth <= 0] = np.nan
    return Truth(resize_image(rgb, view.shape), depth, view, ground)


def _move_points(
    maps: np.ndarray, known: np.ndarray, old: Camera, new: Camera, rotation: np.ndarray
) -> np.ndarray:
    """`maps` is (H, W, 2): depth, and a label that travels with it."""
    rows, columns = np.divmod(np.flatnonzero(known), old.width)
    x, y = old.slopes()
    rays = np.stack([x[columns], y[rows, 0], np.ones(len(rows))], 1) @ rotation.T
    u, v = np.rint(new.project(rays)).astype(int).T
    seen = (rays[:, 2] > 0) & (u >= 0) & (u < new.width) & (v >= 0) & (v < new.height)
    values, cells = maps[rows, columns][seen], (v * new.width + u)[seen]
    values[:, 0] *= rays[seen, 2]
    moved = np.full((new.height * new.width, 2), np.nan, maps.dtype)
    np.fmin.at(moved[:, 0], cells, values[:, 0])
    nearest = moved[cells, 0] == values[:, 0]
    moved[cells[nearest]] = values[nearest]
    return moved.reshape(*new.shape, 2)


def augment(
    truth: Truth, shape: Shape, stride: int, how: Augmentation, rng: np.random.Generator
) -> Truth:
    """A random view of `shape`. Its camera is None if the frame's was."""
    height, width = truth.rgb.shape[:2]
    # Without intrinsics any centred lens serves: the turns below are then nearly shifts.
    camera = truth.camera or Camera.centred(width, height, 2.0 * width)
    zoom = log_uniform(how.zoom, rng) if rng.random() < how.zoom_chance else 1.0
    scale = zoom * max(shape[0] / height, shape[1] / width)
    view = Camera.centred(shape[1], shape[0], scale * math.sqrt(camera.fx * camera.fy))

    slack = np.abs([width - shape[1] / scale, height - shape[0] / scale]) / 2
    aim = np.array([width - 1, height - 1]) / 2 + 0.8 * rng.uniform(-slack, slack)
    yaw, pitch = np.arctan((aim - (camera.cx, camera.cy)) / (camera.fx, camera.fy))
    roll = math.radians(how.roll) * rng.triangular(-1, 0, 1)
    rotation = (
        cv2.Rodrigues(np.array([0, 0, roll]))[0] @ cv2.Rodrigues(np.array([pitch, -yaw, 0]))[0]
    )
    if how.flip and rng.random() < 0.5:
        rotation[0] *= -1

    border = int(rng.choice([cv2.BORDER_REFLECT, cv2.BORDER_REPLICATE, cv2.BORDER_CONSTANT]))
    seen = reproject(truth._replace(camera=camera), view, rotation, stride, border)
    seen = seen._replace(camera=truth.camera and view)
    if how.cheap_lens_chance and rng.random() < how.cheap_lens_chance:
        seen = _through_cheap_lens(seen, rng)
    rgb = _recolour(_refocus(seen.rgb, how.sharpness, rng), how.colour, rng)
    return seen._replace(rgb=_damage(rgb, how.damage_chance, rng))


def _through_cheap_lens(truth: Truth, rng: np.random.Generator) -> Truth:
    """As on many small robots: bent, soft, and tinted towards the corners. It is no pinhole."""
    bend, tint = rng.uniform(0, 0.9), rng.normal((0.1, -0.35, 0), 0.15)

    def bent(values: np.ndarray, how: int) -> tuple[np.ndarray, np.ndarray]:
        height, width = values.shape[:2]
        lens = Camera.centred(width, height, math.hypot(width, height) / 2)
        x, y = lens.slopes()
        gain = lens.fx * (1 + bend * (squares := x * x + y * y)) / (1 + bend)
        return cv2.remap(values, x * gain + lens.cx, y * gain + lens.cy, how), squares

    rgb, squares = bent(truth.rgb, cv2.INTER_LINEAR)
    shaded = rgb * np.exp(np.sqrt(squares)[..., None] * tint.astype(np.float32))
    rgb = cv2.GaussianBlur(cv2.convertScaleAbs(shaded), (5, 5), rng.uniform(0.3, 1.1))
    assert truth.ground is not None
    depth, ground = (bent(values, cv2.INTER_NEAREST)[0] for values in (truth.depth, truth.ground))
    return Truth(rgb, depth, None, ground)


def _refocus(rgb: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    """Zooming blurs a picture, so the model would learn that a sharp one has a wide lens."""
    if not strength:
        return rgb
    amount = strength * rng.uniform(-1, 1.5)
    return cv2.addWeighted(rgb, 1 + amount, cv2.GaussianBlur(rgb, (5, 5), 0.9), -amount, 0)


def _recolour(rgb: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    if not strength:
        return rgb
    grey = rng.random() < 0.06 * strength
    saturation = 0.0 if grey else 1 + 0.3 * strength * rng.uniform(-1, 1)
    mixing = saturation * np.eye(3) + (1 - saturation) * np.array([0.299, 0.587, 0.114])
    gain = np.exp(
        strength * (rng.uniform(-0.3, 0.3) + (not grey) * rng.uniform(-0.07, 0.07, (3, 1)))
    )
    curve = 255 * np.linspace(0, 1, 256) ** math.exp(strength * rng.uniform(-0.25, 0.25))
    return cv2.LUT(cv2.transform(rgb, mixing * gain), np.rint(curve).astype(np.uint8))


def _damage(rgb: np.ndarray, chance: float, rng: np.random.Generator) -> np.ndarray:
    blur, noise, jpeg = rng.random(3) < chance
    if blur:
        streak = np.zeros((7, 7), np.float32)
        x, y = rng.integers(-2, 3, 2).tolist()
        cv2.line(streak, (3 - x, 3 - y), (3 + x, 3 + y), (1,))
        rgb = cv2.filter2D(rgb, -1, streak / streak.sum())
    if noise:
        grain = rng.standard_normal(rgb.shape, np.float32) * rng.uniform(2, 9)
        rgb = np.clip(rgb + grain, 0, 255).astype(np.uint8)
    if jpeg:
        packed = cv2.imencode(".jpg", rgb, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 90))])[1]
        rgb = np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR))
    return rgb
