"""What `make gpu-test` and `make large-test` run. A Jetson has no torch, so none is imported."""

import gc
import weakref

import numpy as np
import pytest

from md2e_core import DepthEstimator
from md2e_core.cli import main
from md2e_core.picture.resize import resize_image

GPU_BACKENDS = [("tensorrt", "fp16"), ("torch", "fp16")]


def distance(frame, other):
    return np.abs(frame.depth / other.depth - 1).mean()


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("backend", "precision", "tolerance"),
    [("tensorrt", "fp32", 0.002), ("tensorrt", "fp16", 0.01), ("torch", "fp16", 0.01)],
)
def test_a_gpu_agrees_with_the_cpu(photo, backend, precision, tolerance):
    reference = DepthEstimator(backend="cpu", precision="fp32")(photo)
    estimator = DepthEstimator(backend=backend, precision=precision)
    frame = estimator(photo)
    assert (estimator.backend, estimator.precision) == (backend, precision)
    assert distance(frame, reference) < tolerance
    assert np.abs(frame.edges - reference.edges).mean() < tolerance
    assert frame.score == pytest.approx(reference.score, rel=tolerance)
    assert frame.camera.fx == pytest.approx(reference.camera.fx, rel=tolerance)


@pytest.mark.gpu
def test_tensorrt_resizes_on_the_gpu_once_prepared(photo, caplog):
    rgb = resize_image(photo, (600, 800))
    before = DepthEstimator(backend="tensorrt")(rgb)
    assert main(["prepare", "--backend", "tensorrt", "--size", "800x600"]) == 0
    after = (estimator := DepthEstimator(backend="tensorrt"))(rgb)
    assert estimator._engines.slot((238, 322)).loaded[0]._prepared((600, 800))
    assert distance(after, before) < 0.01
    assert "without a CUDA graph" not in caplog.text


@pytest.mark.gpu
@pytest.mark.parametrize("capturable", [True, False])
def test_a_replay_carries_each_new_input_through_the_device(capturable, caplog):
    from cuda.bindings import driver

    from md2e_core.backends.cuda import Replay, call

    replay = Replay()
    source, target = (replay.buffer(name, (480, 640), np.dtype("f4")) for name in ("in", "out"))

    def work(stream):
        call(driver.cuMemcpyDtoDAsync, target, source, replay.host["in"].nbytes, stream)
        if not capturable:
            call(driver.cuStreamSynchronize, stream)

    replay.record("in", work, ["out"])
    assert ("without a CUDA graph" in caplog.text) != capturable
    for seed in range(3):
        replay.host["in"][:] = values = np.random.default_rng(seed).random((480, 640), np.float32)
        replay()
        assert (replay.host["out"] == values).all()


@pytest.mark.parametrize(
    ("backend", "precision"),
    [
        ("cpu", "auto"),
        ("torch", "fp32"),
        *(pytest.param(*pair, marks=pytest.mark.gpu) for pair in GPU_BACKENDS),
    ],
)
def test_an_engine_goes_with_its_estimator_and_waits_for_no_collection(photo, backend, precision):
    estimator = DepthEstimator(backend=backend, precision=precision)
    estimator(photo)
    engine = weakref.ref(estimator._engines.slot((238, 322)).loaded[0])
    gc.disable()
    try:
        del estimator
        assert engine() is None
    finally:
        gc.enable()


@pytest.fixture(scope="module")
def large(photo):
    return DepthEstimator("large", "cpu", "fp32")(photo)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("backend", "precision"),
    [
        ("cpu", "int8"),
        pytest.param("cpu", "bf16", marks=pytest.mark.bf16),
        ("torch", "fp32"),
        *(
            pytest.param(*pair, marks=pytest.mark.gpu)
            for pair in (*GPU_BACKENDS, ("tensorrt", "fp32"))
        ),
    ],
)
def test_large_passes_its_self_check_and_agrees_with_fp32(photo, large, backend, precision):
    estimator = DepthEstimator("large", backend, precision)
    frame = estimator(photo)
    assert (estimator.backend, estimator.precision) == (backend, precision)
    assert distance(frame, large) < (0.04 if "int8" in precision else 0.01)
