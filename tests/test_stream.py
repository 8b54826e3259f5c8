from dataclasses import replace

import numpy as np
import pytest
from known_scenes import CAMERA, frame_of, room

from md2e_core import Anchor, Camera, DepthStream, InputError
from md2e_core.data.render.frames import OPTICAL_TO_WORLD
from md2e_core.data.render.places import room as furnished_room
from md2e_core.data.render.scene import Scene
from md2e_core.data.render.shading import Renderer
from md2e_core.scale.anchors import Anchoring
from md2e_core.scale.floor import find_floor
from md2e_core.scale.steady import ScaleSteadier


def landmarks(truth, count=60, wrong=0.1, camera=CAMERA):
    rng = np.random.default_rng(1)
    points = camera.unproject(truth.astype(np.float32)).reshape(-1, 3)[
        rng.choice(truth.size, count, replace=False)
    ]
    factors = rng.normal(1, 0.02, count)
    factors[: int(wrong * count)] = np.exp(rng.uniform(-1, 1, int(wrong * count)))
    return points * factors[:, None]


def corrected(depth, anchors=(), height=0.0, anchoring=None, interval=0.1):
    anchoring = anchoring or Anchoring()
    return depth * anchoring.gain(frame_of(depth), anchors, height, interval), anchoring


def test_landmarks_correct_each_side_of_an_edge_apart():
    truth = np.full((120, 160), 4.0)
    truth[:, :80] = 1.5
    depth, anchoring = corrected(
        np.where(truth < 2, 1.5 * 1.35, 4 * 1.1), [Anchor("a", landmarks(truth))]
    )
    assert np.abs(depth / truth - 1)[:, 78:82].mean() < 0.025
    assert anchoring.status["a"][:3] == ("active", pytest.approx(55, abs=2), 60)


@pytest.mark.parametrize(
    ("points", "state"),
    [
        (landmarks(room(), wrong=0.8), "rejected"),
        (landmarks(room()) * 1000, "rejected"),
        (landmarks(room())[:, [2, 0, 1]] * (1, -1, -1), "no point|rejected"),
        (landmarks(room())[-1:] * 2, "rejected"),
        (np.full((5, 3), np.nan), "no point"),
        ([], "no point"),
    ],
    ids=["mostly wrong", "millimetres", "body frame", "one wild point", "not finite", "empty"],
)
def test_a_bad_anchor_changes_nothing_and_says_so(points, state):
    depth, anchoring = corrected(room(), [Anchor("a", points)])
    np.testing.assert_array_equal(depth, room())
    assert anchoring.status["a"].state.startswith(tuple(state.split("|")))


def test_a_good_anchor_outlives_a_bad_one():
    anchors = [Anchor("good", landmarks(room())), Anchor("bad", landmarks(room(), 80, 1.0))]
    depth, anchoring = corrected(1.2 * room(), anchors)
    assert np.abs(depth / room() - 1).mean() < 0.02
    assert anchoring.status["bad"].state != anchoring.status["good"].state == "active"


def test_the_correction_fades_without_its_anchor():
    _, anchoring = corrected(room(), [Anchor("a", 1.3 * landmarks(room()))])
    scales = [
        np.median(corrected(room(), anchoring=anchoring, interval=gap)[0] / room())
        for gap in (0.03, 2, 15)
    ]
    assert scales == pytest.approx([1.3, 1.1, 1.0], abs=0.025)


def test_a_range_sensor_hears_the_nearest_thing_in_its_cone():
    truth = room(wall=3)
    truth[45:65, 70:80] = 1.5
    cone = CAMERA.rays()[45:75:3, 65:95:3].reshape(-1, 3) * 1.5
    np.testing.assert_allclose(
        corrected(1.3 * truth, [Anchor("sonar", cone, nearest=True)])[0], truth, rtol=0.02
    )


def test_camera_height_uses_the_floor_and_not_a_table():
    truth, (x, y) = room(1.5, 7), CAMERA.slopes()
    top = np.broadcast_to(0.75 / np.maximum(y, 1e-6), truth.shape)
    truth = np.where((top < 3.5) & (np.abs(x * top) < 0.6), top, truth)
    np.testing.assert_allclose(corrected(0.8 * truth, height=1.5)[0], truth, rtol=0.02)
    only_table, anchoring = corrected(room(0.6, 2.5), height=1.35)
    np.testing.assert_array_equal(only_table, room(0.6, 2.5))
    assert anchoring.status["floor"].state.startswith("rejected")
    assert find_floor(np.full((120, 160), 2, np.float32), CAMERA) is None


def test_steadiness_removes_flicker_and_follows_a_drive_at_a_wall():
    scene, rng = Scene(np.random.default_rng(3)), np.random.default_rng(0)
    bounds = furnished_room(scene)
    renderer, steadier, flicker, left = (
        Renderer(scene),
        ScaleSteadier(),
        rng.normal(0, 0.03, 30),
        [],
    )
    for number, noise in enumerate(flicker):
        renderer.rng = np.random.default_rng(0)  # The same light in every frame.
        rgb, depth = renderer.render(
            CAMERA.resized(320, 240),
            np.array([0, bounds.y[0] + 0.04 * number, 1.9]),
            OPTICAL_TO_WORLD,
        )
        frame = replace(frame_of(depth[::2, ::2] * np.exp(noise), 2), rgb=rgb)
        left.append(noise + np.log(steadier.gain(frame, 1 / 30)))
    assert np.abs(np.diff(left)).mean() < 0.3 * np.abs(np.diff(flicker)).mean()
    assert abs(np.mean(left[-5:])) < 0.025


def test_the_field_of_view_settles_and_holds(estimator, photo):
    stream = DepthStream(estimator)
    focals = [stream.step(np.roll(photo, n, 1), n / 30).camera.fx for n in range(34)]
    assert len(set(focals[:10])) > 1 and len(set(focals[-5:])) == 1


@pytest.mark.parametrize("event", ["backwards", "gap", "size", "cut"])
def test_a_break_in_the_stream_resets_it(estimator, photo, frame, event):
    stream = DepthStream(estimator)
    points = landmarks(1.4 * frame.depth, camera=frame.camera)
    assert np.median(
        stream.step(photo, 10, anchor_points=points).depth / frame.depth
    ) == pytest.approx(1.4, abs=0.03)
    stamp = {"backwards": 1, "gap": 13}.get(event, 10.03)
    rgb = {"size": photo[::2, ::2], "cut": photo[::-1]}.get(event, photo)
    after, alone = stream.step(rgb, stamp), estimator(rgb)
    np.testing.assert_array_equal(after.depth, alone.depth)
    assert after.camera == alone.camera


@pytest.mark.parametrize(
    ("ratio", "use", "gain"),
    [(1.44, True, 1.2), (1.44, False, 1), (3, True, 1), (0.3, True, 0.5**0.5)],
)
def test_a_known_focal_length_corrects_scale(estimator, photo, frame, ratio, use, gain):
    camera = Camera.centred(640, 480, ratio * frame.camera.fx)
    depth = DepthStream(estimator, use_focal_length=use).step(photo, 0, camera).depth
    np.testing.assert_allclose(depth, gain * frame.depth, rtol=1e-5)


def test_settings_and_points_are_checked(estimator, photo, frame):
    np.testing.assert_allclose(
        DepthStream(estimator, depth_scale=2).step(photo, 0).depth, 2 * frame.depth, rtol=1e-5
    )
    with pytest.raises(InputError, match="camera_height"):
        DepthStream(estimator, camera_height=-1)
    with pytest.raises(InputError, match=r"\(N, 3\)"):
        DepthStream(estimator).step(photo, 0, anchor_points=np.ones((3, 9)))
