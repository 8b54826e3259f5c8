"""Streams whose network output is known, through the real filter and evidence."""

import numpy as np
import pytest
from known_scenes import CAMERA, Told, landmarks, room

from md2e_core import Anchor, Camera, DepthStream
from md2e_core.data.render import places
from md2e_core.data.render.frames import OPTICAL_TO_WORLD
from md2e_core.data.render.scene import Scene
from md2e_core.data.render.shading import Renderer
from md2e_core.scale.evidence import Reading
from md2e_core.scale.floor import find_floor
from md2e_core.scale.kinds import KINDS

ROOM, GROUND = room(), (room() < 5).astype(np.float32)


@pytest.fixture
def camera(photo):
    class Standing:
        """A camera at rest. Calling it gives the stream's depth for this output of the network."""

        def __init__(self, **settings):
            self.stream, self.time = DepthStream(Told(), **settings), 0.0

        def __call__(self, depth, *anchors, after=1 / 30, lens=CAMERA, rgb=photo[::4, ::4], **maps):
            self.time += after
            self.stream.estimator.told(depth, **maps)
            self.frame = self.stream.step(rgb, self.time, lens, anchors=anchors)
            self.states = {name: s.state for name, s in self.stream.anchor_status.items()}
            return self.frame.depth

    return lambda **settings: Standing(**{"use_focal_length": False, "network_rate": 0} | settings)


def off(depth, truth=ROOM):
    return np.abs(depth / truth - 1).mean()


def sonar(factor=1.0, stamp=None):
    return Anchor("a", CAMERA.rays()[45:75:3, 65:95:3].reshape(-1, 3) * 5 * factor, True, stamp)


def points(factor=1.0, stamp=None):
    return Anchor("a", landmarks(ROOM) * factor, stamp=stamp)


def scan(factor=1.0, stamp=None):
    return Anchor("a", CAMERA.unproject(ROOM)[60, ::2] * factor, stamp=stamp)


def test_landmarks_correct_each_side_of_an_edge_apart(camera):
    truth, seen = np.full((120, 160), 4.0), camera()
    truth[:, :80] = 1.5
    depth = seen(np.where(truth < 2, 1.5 * 1.35, 4 * 1.1), Anchor("a", landmarks(truth)))
    assert np.abs(depth / truth - 1)[:, 78:82].mean() < 0.025
    assert seen.stream.anchor_status["a"][:3] == ("active", pytest.approx(55, abs=2), 60)


@pytest.mark.parametrize(
    ("points", "state"),
    [
        (landmarks(ROOM, wrong=0.8), "rejected"),
        (landmarks(ROOM) * 1000, "rejected"),
        (landmarks(ROOM)[:, [2, 0, 1]] * (1, -1, -1), "no point|rejected"),
        (np.full((5, 3), np.nan), "no point"),
        ([], "no point"),
    ],
    ids=["mostly wrong", "millimetres", "body frame", "not finite", "empty"],
)
def test_a_bad_anchor_changes_nothing_and_says_so(camera, points, state):
    seen = camera()
    np.testing.assert_allclose(seen(ROOM, Anchor("a", points)), ROOM, rtol=1e-6)
    assert seen.states["a"].startswith(tuple(state.split("|")))
    assert seen.states["a"] in seen.frame.notes[0]


def test_a_good_anchor_outlives_a_bad_one(camera):
    seen = camera()
    assert off(seen(1.2 * ROOM, points(), Anchor("bad", landmarks(ROOM, 80, 1.0)))) < 0.02
    assert seen.states["bad"] != seen.states["a"] == "active"


@pytest.mark.parametrize("anchor", [sonar, scan, points])
@pytest.mark.parametrize("error", [0.2, 0.75, 1.3, 5])
def test_agreeing_readings_correct_any_error_of_scale(camera, anchor, error):
    seen = camera()
    seen(error * ROOM)
    depths = [seen(error * ROOM, anchor()) for _ in range(30)]
    assert off(depths[3]) < 0.1 and off(depths[-1]) < 0.025
    assert np.median(seen.frame.error) < 0.4  # The picture alone gives 0.44.


@pytest.mark.parametrize("anchor", [sonar, scan, points])
@pytest.mark.parametrize("frames_a_reading", [1, 6])
def test_one_wrong_reading_hardly_moves_scale(camera, anchor, frames_a_reading):
    for wrong in (0.2, 0.6, 0.85, 0.93, 1.05, 1.08, 1.12, 1.2, 1.58, 5):
        seen = camera()
        depths = [
            seen(1.2 * ROOM, anchor(wrong if number == 4 else 1, number))
            for number in range(6)
            for _ in range(frames_a_reading)
        ]
        before = depths[4 * frames_a_reading - 1]
        assert max(off(depth, before) for depth in depths[4 * frames_a_reading :]) < 0.05


@pytest.mark.parametrize("alone", [False, True])
def test_a_wild_first_point_is_doubted(camera, alone):
    seen = camera()
    if not alone:
        seen(ROOM)
    assert off(seen(ROOM, Anchor("a", landmarks(ROOM)[-1:] * 2))) < 0.05
    assert seen.states["a"].startswith("doubted")


def test_the_correction_fades_without_its_anchor(camera):
    seen = camera()
    seen(ROOM, points(1.3))
    scales = np.array([np.median(seen(ROOM, after=0.1) / ROOM) for _ in range(150)])
    assert scales[[0, 19, -1]] == pytest.approx([1.3, 1.13, 1.0], abs=0.025)
    assert np.abs(np.diff(scales)).max() < 0.02


def test_a_range_sensor_hears_the_nearest_thing_in_its_cone(camera):
    truth, seen = room(wall=3), camera()
    truth[45:65, 70:80] = 1.5
    depths = [seen(1.3 * truth, sonar(0.3)) for _ in range(10)]
    np.testing.assert_allclose(depths[-1], truth, rtol=0.02)


@pytest.mark.parametrize("error", [0.8, 5])
def test_camera_height_uses_the_floor_and_not_a_table(camera, error):
    truth, (x, y) = room(1.5, 7), CAMERA.slopes()
    top = np.broadcast_to(0.75 / np.maximum(y, 1e-6), truth.shape)
    truth = np.where((top < 3.5) & (np.abs(x * top) < 0.6), top, truth)
    depth = camera(camera_height=1.5)(error * truth, ground=0 * GROUND + 1)
    np.testing.assert_allclose(depth, truth, rtol=0.02)
    seen = camera(camera_height=1.35)
    np.testing.assert_allclose(seen(room(0.6, 2.5), ground=0 * GROUND), room(0.6, 2.5), rtol=1e-6)
    assert seen.states["floor"] == "no floor in view"
    assert find_floor(np.full((120, 160), 2, np.float32), CAMERA) is None


def test_the_focal_length_has_no_cliff_and_a_measured_scale_replaces_it(camera):
    def gain(ratio, **settings):
        lens = Camera.centred(160, 120, ratio * 0.9 * (160 * 120) ** 0.5)
        return float(
            np.median(camera(**{"use_focal_length": True} | settings)(ROOM, lens=lens) / ROOM)
        )

    assert gain(1.44) == pytest.approx(1.2, abs=0.005)
    assert gain(1.99) == pytest.approx(gain(2.01), abs=0.005)
    assert 0.6 < gain(0.3) < gain(0.5) < 0.75 and 1 < gain(40) < 1.02
    assert gain(1.44, use_focal_length=False) == 1
    assert gain(1.44, depth_scale=2) == pytest.approx(2)


@pytest.mark.parametrize("lost", [(), (12,), range(10, 20)])
def test_steadiness_removes_flicker_and_follows_a_drive_at_a_wall(camera, lost):
    scene, seen = Scene(np.random.default_rng(3)), camera()
    start = np.array([0, places.room(scene).y[0], 1.9])
    renderer, flicker, left = Renderer(scene), np.random.default_rng(0).normal(0, 0.03, 30), []
    for number, noise in enumerate(flicker):
        renderer.rng = np.random.default_rng(0)  # The same light in every frame.
        position = start + (0, 0.04 * number, 0)
        rgb, depth, _ = renderer.render(CAMERA.resized(320, 240), position, OPTICAL_TO_WORLD, start)
        if number in lost:
            rgb = np.roll(rgb, 45 * (-1) ** number, 1)
        given = seen(depth[::2, ::2] * np.exp(noise), rgb=rgb, lens=CAMERA)
        left.append(np.log(np.median(given / depth)))
    steps, raw = np.abs(np.diff(left)), np.abs(np.diff(flicker))
    assert steps.max() <= raw.max() + 0.005
    if not lost:
        assert steps.mean() < 0.3 * raw.mean() and abs(np.mean(left[-5:])) < 0.025


def test_something_that_comes_close_is_not_steadied_away(camera, photo):
    seen, rgb, depth = camera(), photo[::4, ::4].copy(), ROOM.copy()
    seen(ROOM)
    rgb[:, :90], depth[:, :90] = photo[:120, 300:390], 0.5
    assert off(seen(depth, rgb=rgb), depth) < 0.03


def test_a_new_kind_of_evidence_is_one_row(camera, monkeypatch):
    monkeypatch.setitem(KINDS, "oracle", lambda: lambda step: [Reading("oracle", np.log(2), 0.01)])
    assert off(camera()(ROOM / 2)) < 0.001
