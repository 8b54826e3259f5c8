"""Which engines are loaded, and when. The one real engine stands in for every shape's."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from md2e_core import BackendError, DepthEstimator, DepthStream
from md2e_core.backends import engines
from md2e_core.backends.engines import Engines

VGA = (238, 322)


@pytest.fixture
def loads(estimator, monkeypatch):
    """Each shape that is asked for from now on."""
    real, asked = estimator._engines.load(estimator._engines.slot(VGA), VGA), []
    monkeypatch.setattr(Engines, "_first_that_works", lambda _, shape: asked.append(shape) or real)
    return asked


def test_each_camera_keeps_its_engine_and_no_more_are_kept(loads, photo):
    estimator = DepthEstimator()
    cameras = [(DepthStream(estimator, steady=False), rows) for rows in range(130, 480, 65)]
    for stamp in range(2):
        for stream, rows in cameras:
            stream.step(photo[:rows], stamp)
    assert len(loads) == len(set(loads)) == 6
    del cameras, stream
    assert len(estimator._engines._slots) == engines.RECENT_SHAPES


def test_a_build_holds_up_no_other_shape(loads, photo, frame, monkeypatch):
    estimator, building, done = DepthEstimator(), threading.Event(), threading.Event()
    estimator(photo)
    load = Engines._first_that_works

    def slowly(*arguments):
        building.set()
        assert done.wait(20)
        return load(*arguments)

    monkeypatch.setattr(Engines, "_first_that_works", slowly)
    with ThreadPoolExecutor() as pool:
        other = pool.submit(estimator, photo[:200])
        building.wait()
        assert estimator(photo).score == frame.score
        done.set()
        other.result()


def test_a_cache_that_cannot_be_written_is_named_and_tried_ever_less_often(
    photo, tmp_path, monkeypatch
):
    monkeypatch.setenv("MD2E_CACHE", str(tmp_path))
    monkeypatch.setattr(engines, "FIRST_PAUSE", 1)
    (tmp_path / "engines").touch()
    estimator, said = DepthEstimator(), []
    for pause in (0, 0, 1.1, 0):
        time.sleep(pause)
        with pytest.raises(BackendError, match="set MD2E_CACHE") as raised:
            estimator(photo)
        said.append(str(raised.value).partition("again after ")[2])
    assert said == ["", "1 s", "", "4 s"]
