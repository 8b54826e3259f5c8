import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from spoilt import PARTLY, SCENES, WHOLLY, X, Y, behind, plain

from md2e_core import Camera, DepthStream, Masking
from md2e_core.backends.engines import Engines
from md2e_core.data.readers import Source, list_samples
from md2e_core.picture.resize import resize_image
from md2e_core.picture.scene import find_scene

EVERYTHING = Masking(min_confidence=0, mask_flying_pixels=False)


@pytest.mark.parametrize("kind", PARTLY)
def test_a_part_that_shows_no_scene_is_found(photo, kind):
    rgb, hidden = PARTLY[kind](photo)
    unseen = find_scene(rgb).unseen
    assert unseen[hidden].mean() > 0.98 and unseen[~hidden].mean() < 0.08


@pytest.mark.parametrize("kind", WHOLLY)
def test_a_picture_that_shows_no_scene_is_unknown_and_said(estimator, kind):
    frame = estimator(WHOLLY[kind]())
    assert np.isnan(frame.masked_depth(EVERYTHING)).all() and frame.problem in frame.notes[0]


@pytest.mark.parametrize("kind", SCENES)
def test_dark_plain_and_even_surfaces_are_scene(photo, kind):
    scene = find_scene(SCENES[kind](photo))
    assert scene.problem is None and scene.unseen is None


def test_rendered_frames_are_scene(rendered):
    scenes = [find_scene(sample.load().rgb) for sample in list_samples(Source(path=rendered))]
    assert [(scene.problem, scene.share) for scene in scenes] == [(None, 1)] * 12


@settings(max_examples=60)
@given(st.integers(16, 700), st.integers(16, 700), st.sampled_from(list(PARTLY)))
def test_any_size_gives_a_box_that_can_be_run(photo, height, width, kind):
    scene = find_scene(resize_image(PARTLY[kind](photo)[0], (height, width)))
    rows, columns = scene.box
    assert 0 <= rows.start <= rows.stop - 16 <= height - 16
    assert 0 <= columns.start <= columns.stop - 16 <= width - 16
    assert scene.unseen is None or scene.unseen.shape == (height, width)


@pytest.mark.parametrize("rotation", [0, 180])
def test_the_rest_is_as_if_the_bars_were_cut_away(estimator, photo, frame, rotation):
    padded = np.pad(np.rot90(photo, rotation // 90), ((30, 130), (0, 0), (0, 0)))
    barred = estimator(padded, rotation=rotation)
    assert abs(np.rot90(barred.depth[30:510], rotation // 90) / frame.depth - 1).mean() < 0.02
    assert barred.camera.fx == pytest.approx(frame.camera.fx, rel=1e-3)
    assert np.isnan(barred.masked_depth(EVERYTHING)[510:]).all()
    assert barred.confidence[520:].max() < 0.01 and "25% of the picture" in barred.notes[0]


def test_bars_are_followed_through_a_lens(estimator, photo):
    rgb, _ = behind(photo, Y < 14, plain(0))
    frame = estimator(rgb, Camera(640, 480, 500, 500, 320, 240, (0.1, 0, 0, 0)))
    assert frame.unseen[frame.rgb.max(2) == 0].all() and not frame.unseen[60:420, 60:580].any()


def test_a_passing_cover_asks_for_no_other_engine(estimator, photo, frame, monkeypatch):
    stream = DepthStream(estimator, steady=False)
    stream.step(photo, 0)
    monkeypatch.delattr(Engines, "_first_that_works")
    for number, edge in enumerate((100, 200, 300), 1):
        rgb, hidden = behind(photo, edge > X, plain(8, 3))
        covered = stream.step(rgb, number / 30)
        assert np.isnan(covered.masked_depth(EVERYTHING)[hidden]).all()
        ratios = (covered.depth / frame.depth)[:, edge + 20 :]
        assert np.median(abs(ratios / np.median(ratios) - 1)) < 0.1


def test_an_anchor_behind_a_cover_is_not_used(estimator, photo, frame):
    stream, rgb = DepthStream(estimator), behind(photo, X < 40, plain(0))[0]
    stream.step(photo, 0)
    stream.step(rgb, 0.1, frame.camera, frame.camera.unproject(frame.depth)[::20, 10])
    assert stream.anchor_status["anchor_points"].state == "no point in view"
