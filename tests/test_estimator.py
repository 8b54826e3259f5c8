import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from md2e_core import Camera, DepthEstimator, InputError
from md2e_core.data.render import places
from md2e_core.data.render.frames import rendered_frames
from md2e_core.evaluation.metrics import depth_errors
from md2e_core.picture.rectify import rectify
from md2e_core.picture.resize import network_shape


def test_the_frame_contract(frame):
    for values in (
        frame.depth,
        frame.edges,
        frame.sky,
        frame.confidence,
        frame.error,
        frame.ground,
        frame.masked_depth(),
    ):
        assert (values.shape, values.dtype) == ((480, 640), np.float32)
    assert np.isfinite(frame.depth).all() and frame.depth.min() > 0
    assert 0 <= frame.edges.min() < 0.5 < frame.edges.max() <= 1
    kept = np.isfinite(frame.masked_depth())
    assert kept.mean() > 0.7
    np.testing.assert_array_equal(frame.masked_depth()[kept], frame.depth[kept])
    points = frame.points()
    assert np.isnan(points[~kept]).all()
    np.testing.assert_allclose(
        frame.camera.project(points[kept]), np.argwhere(kept)[:, ::-1], atol=1e-2
    )


@pytest.mark.parametrize("setting", ["default", "fast"])
def test_the_shipped_weights_give_metres_on_a_real_photograph(setting):
    from md2e_ros.sample_camera import motorcycle

    rgb, truth, _ = motorcycle()
    depth = DepthEstimator(setting=setting)(rgb[:, 37:704]).depth
    errors = depth_errors(depth, truth[:, 37:704], "middlebury")
    assert 1 / 1.6 < errors["scale"] < 1.6 and errors["abs_rel_aligned"] < 0.15
    assert errors["abs_rel"] < 0.25


def test_sky_is_infinite_and_the_ground_is_not(estimator):
    frames = rendered_frames(5, 20, places=[places.street])
    street = next(f.truth for f in frames if f.height > 1 and np.isinf(f.truth.depth).mean() > 0.1)
    masked, sky = estimator(street.rgb).masked_depth(), np.isinf(street.depth)
    assert np.isfinite(masked[sky]).mean() < 0.05
    assert np.isposinf(masked[sky]).mean() > 0.8
    assert np.isinf(masked[street.depth < 20]).mean() < 0.02


@given(st.integers(16, 8000), st.floats(1, 8), st.booleans(), st.sampled_from([192, 391]))
def test_no_aspect_ratio_is_squashed(short, aspect, portrait, tokens):
    shape = (short, round(short * aspect))[:: -1 if portrait else 1]
    height, width = network_shape(shape, tokens)
    assert height % 14 == width % 14 == 0
    assert width / height == pytest.approx(shape[1] / shape[0], rel=0.04)
    assert height * width / 14**2 == pytest.approx(tokens, rel=0.25)


@pytest.mark.parametrize(
    "picture",
    [
        np.zeros((480, 640, 3)),
        np.full((480, 640, 3), 255),
        np.random.default_rng(0).normal(12, 4, (480, 640, 3)).clip(0),
        np.random.default_rng(0).integers(0, 256, (480, 640, 3)),
        np.linspace(60, 200, 640)[:, None] * np.ones((480, 1, 3)) * (1, 0.2, 0.1),
    ],
    ids=["black", "white", "dark noise", "static", "a finger"],
)
def test_a_blank_picture_gives_no_geometry(estimator, picture):
    frame = estimator(picture.astype(np.uint8))
    assert "covered" in frame.problem
    assert np.isnan(frame.masked_depth()).all() and not frame.confidence.any()


def test_a_dim_picture_is_not_blank(estimator, photo):
    assert estimator(photo // 8).problem is None


@pytest.mark.parametrize(
    "shape, dtype",
    [
        ((48, 64), "u1"),
        ((48, 64, 4), "u1"),
        ((48, 64, 3), "f4"),
        ((0, 0, 3), "u1"),
        ((20, 900, 3), "u1"),
    ],
)
def test_other_arrays_are_refused(estimator, shape, dtype):
    with pytest.raises(InputError):
        estimator(np.zeros(shape, dtype))


def test_a_given_camera_changes_the_cloud_and_not_the_depth(estimator, photo, frame):
    calibrated = estimator(photo, Camera(1280, 960, 1000, 1000, 639.5, 479.5))
    assert calibrated.camera == Camera(640, 480, 500, 500, 319.5, 239.5)
    np.testing.assert_array_equal(calibrated.depth, frame.depth)
    with pytest.raises(InputError, match="another aspect ratio"):
        estimator(photo, Camera.from_fov(1280, 720, 70))


@pytest.mark.parametrize(
    ("model", "lens"),
    [
        ("plumb_bob", (-0.3, 0.1, 0.002, -0.001, 0)),
        ("rational_polynomial", (0.4, 0.1, 0, 0, 0, 0.7, 0.1, 0)),
        ("equidistant", (0.02, -0.01, 0, 0)),
        ("equidistant", (0, 0, 0, 0)),
    ],
)
def test_rectification_puts_a_point_where_a_pinhole_would(model, lens):
    camera, point = Camera(640, 480, 400, 410, 322, 236, lens, model), np.array([[0.6, -0.4, 1.0]])
    project = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    seen = project(point[None], np.zeros(3), np.zeros(3), camera.matrix, np.array(lens, float))[
        0
    ].ravel()
    picture = cv2.circle(np.zeros((480, 640), np.uint8), np.rint(seen).astype(int), 3, 255, -1)
    rectified, pinhole, _ = rectify(picture, camera)
    assert pinhole.is_pinhole
    np.testing.assert_allclose(np.argwhere(rectified > 99).mean(0)[::-1], (562, 72), atol=1.2)


def test_what_the_lens_never_saw_is_unknown(estimator, photo):
    masked = estimator(photo, Camera(640, 480, 500, 500, 320, 240, (0.4, 0, 0, 0))).masked_depth()
    assert np.isnan(masked[:20, :20]).all() and np.isfinite(masked[200:280, 280:360]).any()
