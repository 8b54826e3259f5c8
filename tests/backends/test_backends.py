import json
import os
import shutil
import subprocess
import sys
import time

import numpy as np
import onnx
import psutil
import pytest
import torch
from safetensors.numpy import save_file

from md2e_core import BackendError, DepthEstimator, InputError, ModelError
from md2e_core.backends import cpu, self_check, tensorrt
from md2e_core.backends.build import graph_bytes
from md2e_core.backends.cache import MAX_ENTRIES, Entry
from md2e_core.backends.compiled import entry_for
from md2e_core.backends.protocol import Prediction, Target
from md2e_core.backends.pytorch_cuda import Pipeline
from md2e_core.backends.resize_graphs import shrink_graph
from md2e_core.cli import main
from md2e_core.model.folder import (
    CALIBRATION,
    GRAPH,
    REFERENCE,
    SHIPPED,
    SPEC,
    WEIGHTS,
    ModelFolder,
)
from md2e_core.model.network import Network
from md2e_core.model.spec import ADDED_OUTPUTS, OUTPUTS
from md2e_core.picture.resize import resize_image
from md2e_core.system.files import sha256
from md2e_core.system.hardware import cpu_flags, gpu_name

VGA = (238, 322)
# Those that we use, of the list in onnx-tensorrt's docs/operators.md for 10.0, so also 10.3.
TENSORRT_10_3 = """
Abs Add Cast Concat Conv Div Erf Exp Floor Gather Gemm Greater LayerNormalization Log MatMul
Max Min Mul Pow ReduceMean ReduceSum Relu Reshape Resize Sigmoid Slice Softmax Softplus Squeeze
Sub Transpose Unsqueeze Where
"""
FIRST_DEPTH = """
import md2e_core, numpy
e = md2e_core.DepthEstimator(setting="fast")
e(numpy.zeros((48, 64, 3), "u1"))
"""


@pytest.fixture(scope="module")
def reference(photo):
    torch.backends.cudnn.allow_tf32 = False
    return DepthEstimator(backend="torch", precision="fp32")(photo)


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(SHIPPED["small"], tmp_path / "model")


def replace_tensors(folder, name, tensors):
    save_file(tensors, folder / name)
    spec = json.loads((folder / SPEC).read_text())
    spec["sha256"][name] = sha256(folder / name)
    (folder / SPEC).write_text(json.dumps(spec))


@pytest.mark.parametrize(
    ("backend", "precision", "tolerance"),
    [
        ("cpu", "fp32", 0.001),
        ("cpu", "int8", 0.04),
        pytest.param("cpu", "bf16", 0.01, marks=pytest.mark.bf16),
    ],
)
def test_every_backend_agrees_with_torch(photo, reference, backend, precision, tolerance):
    estimator = DepthEstimator(backend=backend, precision=precision)
    frame = estimator(photo)
    assert (estimator.backend, estimator.precision) == (backend, precision)
    assert np.abs(frame.depth / reference.depth - 1).mean() < tolerance
    assert np.abs(frame.edges - reference.edges).mean() < tolerance
    assert frame.score == pytest.approx(reference.score, rel=tolerance)
    assert frame.camera.fx == pytest.approx(reference.camera.fx, rel=tolerance)


@pytest.mark.bf16
def test_bf16_leaves_no_steps_in_depth(photo, reference):
    depth = DepthEstimator(backend="cpu", precision="bf16")(photo).prediction.depth
    assert len(np.unique(depth)) > 0.8 * len(np.unique(reference.prediction.depth))


@pytest.mark.skipif("avx2" not in cpu_flags(), reason="not an x86 CPU with AVX2")
def test_plain_avx2_has_an_int8_engine_of_its_own_and_no_bf16(photo, reference, tmp_path):
    code = """
import sys, numpy, md2e_core
from md2e_core.backends.choice import candidates
assert candidates("cpu", "auto") == [("cpu", "int8"), ("cpu", "fp32")]
estimator = md2e_core.DepthEstimator(backend="cpu")
numpy.save(sys.argv[1], estimator(numpy.load(sys.argv[1])).depth)
assert estimator.precision == "int8"
"""
    np.save(file := tmp_path / "array.npy", photo)
    environment = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    subprocess.run([sys.executable, "-c", code, file], env=environment, check=True)
    assert np.abs(np.load(file) / reference.depth - 1).mean() < 0.04


def test_the_shipped_graph_is_what_the_code_exports(copy):
    from md2e_core.model.export import export_graph

    folder = ModelFolder(copy)
    onnx.save(export_graph(folder.spec.architecture), copy / GRAPH)
    image, expected = self_check.stored_reference(folder)
    actual = Prediction.of(cpu.evaluate(graph_bytes(folder, VGA, "fp32"), image[None], OUTPUTS))
    np.testing.assert_allclose(actual.depth, expected.depth, rtol=1e-3)
    assert b".py" not in (copy / GRAPH).read_bytes()
    assert_old_tensorrt_compiles(copy / GRAPH)


def assert_old_tensorrt_compiles(file):
    nodes = onnx.load(file).graph.node
    assert "CumSum" not in {node.op_type for node in nodes}
    makers = {name: node for node in nodes for name in node.output}
    softmaxes = [makers[node.input[0]] for node in nodes if node.op_type == "Softmax"]
    logits = [node for node in softmaxes if node.op_type == "MatMul"]
    scaled = [[makers[name].op_type == "Mul" for name in node.input] for node in logits]
    assert scaled in ([[True, False]] * blocks for blocks in (12, 24))  # Queries, and not keys.


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_graphs_avoid_what_old_tensorrt_gets_wrong(name):
    assert_old_tensorrt_compiles(SHIPPED[name] / GRAPH)


def test_the_fp16_graph_keeps_fp32_where_it_matters():
    folder = ModelFolder()
    graph = graph_bytes(folder, VGA, "fp16")
    typed = onnx.shape_inference.infer_shapes(
        onnx.load_from_string(graph), check_type=True, strict_mode=True
    ).graph
    half = {
        v.name for v in typed.value_info if v.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16
    }
    halved = [node for node in typed.node if node.output[0] in half]
    assert not {node.op_type for node in halved} & {
        "LayerNormalization",
        "Sigmoid",
        "Pow",
    }
    assert sum(node.op_type == "MatMul" for node in halved) == 12 * 6 + 4
    image, expected = self_check.stored_reference(folder)
    self_check.compare(Prediction.of(cpu.evaluate(graph, image[None], OUTPUTS)), expected, "fp16")


@pytest.mark.parametrize("kind", ["fp16", "fp32", "shrink"])
def test_tensorrt_parses_and_builds(kind):
    if kind in ("fp16", "fp32"):
        graph = graph_bytes(ModelFolder(), VGA, kind)
    else:
        graph = shrink_graph((480, 640), VGA).serialize()
    nodes = onnx.load_from_string(graph).graph.node
    assert {node.op_type for node in nodes} <= set(TENSORRT_10_3.split())
    assert not any(a.name == "antialias" and a.i for node in nodes for a in node.attribute)
    trt = pytest.importorskip("tensorrt_rtx_bindings")
    assert len(tensorrt.build(graph, trt)) > 1000
    with pytest.raises(BackendError, match="cannot parse"):
        tensorrt.build(graph[:100], trt)


def test_tensorrts_own_words_reach_the_log_and_the_error(caplog):
    trt = pytest.importorskip("tensorrt_rtx_bindings")
    graph = shrink_graph((8, 8), (4, 4))
    graph.inputs[0].type.tensor_type.shape.dim[1].dim_param = "rows"
    with pytest.raises(BackendError, match="cannot build the engine: .*profile"):
        tensorrt.build(graph.serialize(), trt)
    assert "TensorRT: " in caplog.text


@pytest.mark.parametrize("gain", [0, 1.1, np.nan])
def test_the_self_check_refuses_wrong_depth(gain):
    _, expected = self_check.stored_reference(ModelFolder())
    self_check.compare(expected, expected, "fp32")
    with pytest.raises(BackendError, match="depth is off"):
        self_check.compare(expected._replace(depth=gain * expected.depth), expected, "fp16")


@pytest.mark.parametrize("size", [(480, 640), (1081, 1443), (120, 160)])
def test_the_gpu_resize_equals_the_cpu_one(photo, size):
    rgb = resize_image(photo, size)
    small = cpu.evaluate(shrink_graph(size, VGA).serialize(), rgb[None], ["image"])["image"][0]
    assert np.abs(small.astype(int) - resize_image(rgb, VGA)).max() <= 2


def test_the_torch_gpu_pipeline_gives_the_same_on_a_cpu(photo, reference):
    pipeline = Pipeline(Network.load(ModelFolder()), (480, 640), VGA, half=False)
    depth = pipeline(torch.from_numpy(photo))["depth"][0].numpy()
    assert np.abs(depth / reference.prediction.depth - 1).mean() < 0.002


def test_a_model_from_before_the_added_outputs_still_runs(copy, photo, reference):
    model, spec = onnx.load(copy / GRAPH), json.loads((copy / SPEC).read_text())
    for output in [each for each in model.graph.output if each.name in ADDED_OUTPUTS]:
        model.graph.output.remove(output)
    onnx.save(model, copy / GRAPH)
    spec["sha256"][GRAPH] = sha256(copy / GRAPH)
    (copy / SPEC).write_text(json.dumps(spec | {"format_version": 2, "finds_ground": False}))
    tensors = ModelFolder().read(REFERENCE)
    replace_tensors(copy, REFERENCE, {k: v for k, v in tensors.items() if k not in ADDED_OUTPUTS})
    frame = DepthEstimator(copy, "cpu", "fp32")(photo)
    np.testing.assert_allclose(frame.depth, reference.depth, rtol=0.01)
    assert np.isnan(frame.ground).all()
    assert main(["doctor", "--model", str(copy), "--backend", "cpu", "--precision", "fp32"]) == 0


def test_a_wrong_int8_graph_falls_back_and_says_so(copy, photo, reference, caplog):
    replace_tensors(
        copy, CALIBRATION, {k: v / 50 for k, v in ModelFolder().read(CALIBRATION).items()}
    )
    estimator = DepthEstimator(copy, "cpu", "int8")
    np.testing.assert_allclose(estimator(photo).depth, reference.depth, rtol=0.01)
    assert estimator.precision == "fp32"
    assert "failed its self-check" in caplog.text


def test_a_model_that_fails_every_check_never_runs(copy, photo):
    tensors = ModelFolder().read(REFERENCE)
    replace_tensors(copy, REFERENCE, tensors | {"depth": tensors["depth"] * 2})
    with pytest.raises(BackendError, match="depth is off by 50"):
        DepthEstimator(copy, "torch", "fp32")(photo)


def test_a_kill_while_building_then_two_starts_at_once(tmp_path):
    environment = os.environ | {"MD2E_CACHE": str(tmp_path)}
    victim = psutil.Popen([sys.executable, "-c", FIRST_DEPTH], env=environment)
    while victim.poll() is None and not any(tmp_path.glob("engines/*.lock")):
        time.sleep(0.02)
    for process in (victim, *victim.children(recursive=True)):
        process.kill()
    name = next(tmp_path.glob("engines/*.lock")).stem
    leftover = tmp_path / "engines" / f".{name}.partial" / name  # As a kill in mid-write leaves it.
    leftover.mkdir(parents=True)
    (leftover / "engine").write_bytes(b"half")
    starts = [
        subprocess.Popen([sys.executable, "-c", FIRST_DEPTH], env=environment) for _ in range(2)
    ]
    assert [start.wait(300) for start in starts] == [0, 0]
    assert [path.name for path in (tmp_path / "engines").iterdir() if path.is_dir()] == [name]


def test_cache_entries_are_keyed_and_checked(copy, monkeypatch, tmp_path):
    monkeypatch.setenv("MD2E_CACHE", str(tmp_path))
    weights = ModelFolder().read(WEIGHTS)
    replace_tensors(copy, WEIGHTS, weights | {"offset.bias": weights["offset.bias"] + 1})
    keys = [
        (None, "int8", VGA),
        (None, "fp32", VGA),
        (None, "int8", VGA[::-1]),
        (copy, "int8", VGA),
    ]
    entries = [entry_for(ModelFolder(path), Target("cpu", *rest)) for path, *rest in keys]
    assert len({entry.folder for entry in entries}) == 4
    entries[0].store(b"engine")
    assert entries[0].ready()
    entries[0].file.write_bytes(b"eng")
    assert not entries[0].ready()


def test_the_cache_keeps_the_engines_used_last(monkeypatch, tmp_path):
    monkeypatch.setenv("MD2E_CACHE", str(tmp_path))
    *entries, newest = (Entry("cpu", number) for number in range(MAX_ENTRIES + 1))
    for age, entry in enumerate(entries):
        entry.store(b"engine")
        os.utime(entry.folder, (age, age))
    assert entries[0].ready()
    newest.store(b"engine")
    assert [entry for entry in (*entries, newest) if not entry.ready()] == [entries[1]]


@pytest.mark.parametrize(
    ("damage", "advice"),
    [
        (lambda f: shutil.rmtree(f), "not a model folder"),
        (lambda f: (f / WEIGHTS).unlink(), "is missing: copy"),
        (lambda f: os.truncate(f / WEIGHTS, 1000), "truncated or belongs to another model"),
        (
            lambda f: shutil.copy(f / CALIBRATION, f / GRAPH),
            "truncated or belongs to another model",
        ),
        (lambda f: os.truncate(f / SPEC, 50), "damaged or not an MD2E"),
        (lambda f: (f / SPEC).write_text('{"model_type": "dpt"}'), "damaged or not an MD2E"),
        (lambda f: (f / SPEC).write_text('{"format_version": 4}'), "newer release"),
    ],
)
def test_a_bad_model_gets_one_sentence(copy, damage, advice):
    damage(copy)
    with pytest.raises(ModelError, match=advice) as raised:
        DepthEstimator(copy)
    assert "\n" not in str(raised.value)


def test_with_no_network_only_an_export_starts(tmp_path, estimator):
    assert main(["export", "-o", str(tmp_path / "offline"), "--onnx", "640x480"]) == 0
    onnx.checker.check_model(tmp_path / "offline" / "md2e.onnx")
    environment = os.environ | {"HF_HUB_CACHE": str(tmp_path / "empty")}
    command = [sys.executable, "-m", "md2e_core.cli", "prepare"]
    first = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert first.returncode == 1
    assert "run `md2e prepare` once with a network" in first.stderr.splitlines()[-1]
    assert "Traceback" not in first.stderr
    assert (
        subprocess.run([*command, "--model", tmp_path / "offline"], env=environment).returncode == 0
    )


@pytest.mark.skipif(bool(gpu_name()), reason="needs a machine with no GPU")
def test_running_loads_no_torch_no_ros_and_no_telemetry():
    names = "('torch', 'rclpy', 'openvino_telemetry', 'md2e_core.train')"
    code = f"{FIRST_DEPTH}import sys; print(e.backend, [n for n in {names} if n in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "cpu []\n"
    with pytest.raises(BackendError, match="no CUDA device"):
        DepthEstimator(backend="tensorrt")


@pytest.mark.parametrize(
    "options", [{"backend": "gpu"}, {"backend": "cpu", "precision": "fp16"}, {"setting": "best"}]
)
def test_unknown_choices_list_the_known(options):
    with pytest.raises(InputError, match="choose"):
        DepthEstimator(**options)
