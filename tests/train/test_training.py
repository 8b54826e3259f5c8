import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from known_scenes import CAMERA, room
from recordings import write_rgbd
from safetensors.torch import load_file, save_file

from md2e_core import Camera, DepthEstimator, DepthStream, InputError, Md2eError, ModelError
from md2e_core.cli import main
from md2e_core.data.ground import with_ground
from md2e_core.data.readers import Source, list_samples
from md2e_core.data.sample import Sample, Truth
from md2e_core.data.sky import SOLID, with_sky
from md2e_core.model import hub
from md2e_core.model.folder import ModelFolder
from md2e_core.model.network import ADDED_LAYERS, Network
from md2e_core.model.spec import PRESETS
from md2e_core.scale.plane import fit_plane
from md2e_core.train.augment import Augmentation, augment, stretched
from md2e_core.train.batches import Batches
from md2e_core.train.cached import CachedBatches
from md2e_core.train.loop import train
from md2e_core.train.losses import Objective
from md2e_core.train.margins import widen_margins
from md2e_core.train.monitor import predictions
from md2e_core.train.moving import dollied, lowered_or_nearer
from md2e_core.train.recipe import read_recipe
from md2e_core.train.start import starting_network
from md2e_core.train.state import TrainingState

TRAINING = Path(__file__).parents[2] / "training"
SMOKE = TRAINING / "recipes/smoke.yaml"
QUICK = ["start_from=shipped", "precision=fp32"]  # Starting from a model saves exporting a graph.


def command(output, *changes):
    return [
        str(TRAINING / "train.py"),
        str(SMOKE),
        "--output",
        str(output),
        *(f"--set={c}" for c in changes),
    ]


def run(output, *changes, launcher=()):
    subprocess.run([sys.executable, *launcher, *command(output, *changes)], check=True, timeout=400)
    return load_file(output / "checkpoint.safetensors")


def test_the_smoke_recipe_gives_a_model_that_loads_and_is_kept(tmp_path, photo):
    run(tmp_path)
    assert DepthEstimator(tmp_path / "model")(photo).depth.shape == (480, 640)
    # With the paper's SQE, this is also what format 1 held.
    spec = tmp_path / "model/model.json"
    spec.write_text(json.dumps(json.loads(spec.read_text()) | {"format_version": 1}))
    assert DepthEstimator(tmp_path / "model").model.spec.architecture.sqe is True
    assert any((tmp_path / "tensorboard").iterdir())
    with pytest.raises(InputError, match="never overwritten"):
        train(read_recipe(SMOKE), tmp_path)


@pytest.mark.parametrize("optimizer", ["adamw", "muon"])
def test_a_killed_run_resumes_to_the_same_weights(tmp_path, optimizer):
    changes = [
        *QUICK,
        "steps=12",
        "checkpoint_every=2",
        "average_steps=3",
        f"optimizer={optimizer}",
    ]
    victim = subprocess.Popen([sys.executable, *command(tmp_path / "killed", *changes)])
    while victim.poll() is None and not (tmp_path / "killed/checkpoint.safetensors").exists():
        time.sleep(0.01)
    victim.kill()
    victim.wait()
    assert load_file(tmp_path / "killed/checkpoint.safetensors")["step"] < 12
    with pytest.raises(InputError, match="another recipe"):
        train(read_recipe(SMOKE), tmp_path / "killed")
    torch.testing.assert_close(
        run(tmp_path / "killed", *changes), run(tmp_path / "whole", *changes), rtol=0, atol=0
    )


def test_two_ranks_have_the_gradients_of_one(tmp_path):
    changes = [*QUICK, "steps=1", "optimizer=adamw", "clip_norm=1e9"]
    launcher = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={20000 + os.getpid() % 9999}",
    ]
    two = run(tmp_path / "two", *changes, "accumulate=1", launcher=launcher)
    one = run(tmp_path / "one", *changes, "accumulate=2")
    # After one step, Adam's first moment is a tenth of the gradient.
    gradients = [name for name in one if name.startswith("exp_avg/")]
    assert len(gradients) > 100
    for name in gradients:
        assert (two[name] - one[name]).norm() <= 0.01 * one[name].norm() + 1e-7, name


def test_corrupt_samples_are_named_within_a_limit(rendered, tmp_path, caplog):
    data = shutil.copytree(rendered, tmp_path / "data")
    for number in range(9):
        os.truncate(data / f"00000{number}.png", 200)
    changes = {"data": [{"path": data}], "steps": 4, "start_from": "shipped"}
    train(read_recipe(SMOKE, changes), tmp_path / "lenient")
    assert "skipped: 00000" in caplog.text
    with pytest.raises(InputError, match="more than max_corrupt_samples"):
        train(read_recipe(SMOKE, changes | {"max_corrupt_samples": 1}), tmp_path / "strict")


def test_a_non_finite_loss_never_reaches_the_weights():
    recipe = read_recipe(SMOKE, {"gradient_checkpointing": True})
    objective = Objective(starting_network(recipe), recipe.loss, None)
    state, batch = TrainingState(objective, recipe), Batches(recipe, Path(), 2)[0][0]
    before = {name: value.clone() for name, value in state.parameters.items()}
    (objective(batch)[0] * torch.inf).backward()
    assert not state.update()
    torch.testing.assert_close(state.parameters, before, rtol=0, atol=0)
    objective.network.recompute = True
    objective(batch)[0].backward()
    assert state.update() and not torch.equal(
        state.parameters["network.coarse.weight"], before["network.coarse.weight"]
    )


def test_a_metric3d_checkpoint_maps_to_timm(tmp_path):
    timm_state = load_file(hub.encoder_file(PRESETS["small"]))
    theirs = {
        name.replace("blocks.", "blocks.0.").replace("reg_token", "register_tokens"): v
        for name, v in timm_state.items()
    }
    first = torch.full((1, 1, 384), 0.25)
    theirs |= {
        "pos_embed": torch.cat([first, theirs["pos_embed"]], 1),
        "cls_token": theirs["cls_token"] - first,
        "mask_token": first[0],
    }
    stored = {f"depth_model.encoder.{name}": value for name, value in theirs.items()} | {
        "depth_model.decoder.x": first
    }
    torch.save({"model_state_dict": stored}, tmp_path / "m.pth")
    recipe = read_recipe(SMOKE, {"metric3d_checkpoint": tmp_path / "m.pth", "lora_rank": 0})
    torch.testing.assert_close(dict(starting_network(recipe).encoder.state_dict()), timm_state)
    torch.save({"state": 1}, tmp_path / "m.pth")
    with pytest.raises(ModelError, match="not a Metric3D"):
        starting_network(recipe)


def test_fine_tuning_on_a_bag_learns_its_scale(tmp_path, photo, frame, capsys):
    truths = [
        (np.roll(photo, 2 * n, 1), np.roll(1.6 * frame.depth, 2 * n, 1), frame.camera)
        for n in range(10)
    ]
    bag = write_rgbd(tmp_path / "bag", truths)
    assert main(["finetune", str(bag), "-o", str(tmp_path / "run"), "--steps", "70"]) == 0
    assert "before" in capsys.readouterr().out
    tuned = DepthEstimator(tmp_path / "run/model", "cpu", "int8")
    assert np.median(tuned(photo).depth / frame.depth) == pytest.approx(1.6, abs=0.25)
    calibrated = DepthStream(tuned).step(photo, 0, Camera.from_fov(640, 480, 36))
    np.testing.assert_allclose(calibrated.depth, tuned(photo).depth, rtol=1e-5)
    assert tuned.precision == "int8" and "nyu" in tuned.model.spec.sources


@pytest.mark.parametrize("path", sorted(TRAINING.rglob("*.yaml")), ids=lambda path: path.stem)
def test_every_recipe_is_valid(path):
    assert read_recipe(path).steps > 0


def test_a_recipe_as_people_save_it(tmp_path):
    text = "data:\n  - {format: rendered}\nsteps: 10.0\nlearning_rate: 1e-4\nclip_norm: 10\n"
    file, read = tmp_path / "recipe.yaml", []
    for data in (
        text.encode(),
        text.replace("\n", "\r\n").encode("utf-8-sig"),
        text.encode("utf-16"),
    ):
        file.write_bytes(data)
        read.append(read_recipe(file))
    assert read[0] == read[1] == read[2] and (read[0].steps, read[0].learning_rate) == (10, 0.0001)
    for wrong, cause in [
        (text + "stpes: 1", "stpes"),
        (text.replace("  -", "\t-"), "line 2"),
        ("", "not a recipe"),
        (text + "steps: 5", "steps is given twice"),
    ]:
        file.write_text(wrong)
        with pytest.raises(Md2eError, match=cause):
            read_recipe(file)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_augmented_views_keep_true_distance_and_registration(sparse, seed):
    camera, rng = Camera(640, 480, 500, 500, 330, 250), np.random.default_rng(seed)
    squares = (np.add(*np.mgrid[:480, :640] // 160) % 2).astype(np.uint8)
    depth = (3 + 3 * squares) / np.linalg.norm(camera.rays(), axis=2)  # Parts of two spheres.
    depth[rng.random(depth.shape) < 0.97 * sparse] = np.nan
    truth = Truth(cv2.cvtColor(255 * squares, cv2.COLOR_GRAY2RGB), depth, camera)
    view = augment(
        truth, (168, 224), 2, Augmentation(zoom_chance=1, roll=20, colour=0, damage_chance=0), rng
    )
    distance = view.depth * np.linalg.norm(view.camera.resized(112, 84).rays(), axis=2)
    known = np.isfinite(distance)
    assert np.minimum(abs(distance / 3 - 1), abs(distance / 6 - 1))[known].max() < 0.006
    assert ((distance > 4) == (view.rgb[::2, ::2, 0] > 127))[known].mean() > 0.96


def test_stretching_keeps_widths_and_heights(photo, frame):
    rgb, depth, camera, _ = stretched(
        Truth(photo, frame.depth, frame.camera), (0.7, 0.7), np.random.default_rng(0)
    )
    expected = frame.camera.unproject(frame.depth) * (1, 1, 0.7)
    np.testing.assert_allclose(camera.unproject(depth), expected, rtol=1e-5, atol=1e-6)
    assert rgb is photo


@pytest.mark.parametrize("zoom", [0.7, 1.6, 2.4])
@pytest.mark.parametrize("size", [1, 2])
def test_a_dolly_zoom_shows_the_same_world(zoom, size):
    camera, depth = CAMERA.resized(160 * size, 120 * size), room().astype(np.float32)
    x = camera.unproject(cv2.resize(depth, camera.shape[::-1]))[..., 0]
    rgb = cv2.cvtColor((128 + 30 * x).astype(np.uint8), cv2.COLOR_GRAY2RGB)
    rgb, depth, moved, _ = dollied(Truth(rgb, depth, camera), zoom)
    points = moved.resized(160, 120).unproject(depth)
    known = np.isfinite(depth)
    on_floor = known & (depth < np.nanmax(depth) - 0.3)
    assert moved.fx == pytest.approx(zoom * camera.fx, rel=0.1) and known.mean() > 0.8
    assert np.median(abs(points[on_floor, 1] - 1)) < 0.04
    painted = (cv2.resize(rgb, (160, 120))[..., 0] - 127.5) / 30
    assert np.quantile(abs(painted - points[..., 0])[known], 0.9) < 0.06


def test_only_frames_with_a_lens_and_full_depth_are_dollied(photo, frame):
    def focals(depth, camera):
        sample = Sample("a", "b", "c", lambda: Truth(photo, depth, camera))
        changes = {"data": [{"dolly_chance": 1}], "batch": 4, "augmentation": {"zoom_chance": 0}}
        return Batches(read_recipe(SMOKE, changes), Path(), 2, [[sample]])[0][0].log_focal

    sparse = frame.depth.copy()
    sparse[::2] = np.nan
    assert len(focals(frame.depth, frame.camera).unique()) == 4
    assert len(focals(sparse, frame.camera).unique()) == 1
    assert focals(frame.depth, None).isnan().all()


def test_a_source_has_its_own_zoom(rendered):
    def log_focals(zoom):
        changes = {"data": [{"path": rendered, "zoom": zoom}], "augmentation": {"zoom_chance": 1}}
        return Batches(read_recipe(SMOKE, changes), Path(), 2)[0][0].log_focal

    assert float(log_focals([3, 3]) - log_focals([1, 1])) == pytest.approx(np.log(3), abs=1e-5)


def test_a_low_or_near_view_shows_the_same_world():
    depth = room(1.3, 7).astype(np.float32)
    x = CAMERA.unproject(depth)[..., 0]
    rgb = cv2.cvtColor((128 + 25 * x).astype(np.uint8), cv2.COLOR_GRAY2RGB)
    truth = with_ground(Truth(rgb, depth, CAMERA), (1, 2))
    assert (truth.ground[depth < 6.4] == 1).all() and (truth.ground[:70] == 0).all()
    assert not (with_ground(truth, (1.5, 2)).ground == 1).any()

    low = lowered_or_nearer(truth, np.random.default_rng(0))
    floor = CAMERA.unproject(low.depth)[low.ground == 1]
    plane = fit_plane(floor)
    assert 0.15 < 1 / np.linalg.norm(plane) < 0.7 and np.median(abs(floor @ plane - 1)) < 0.03
    painted = (low.rgb[..., 0] - 127.5) / 25 - CAMERA.unproject(low.depth)[..., 0]
    assert np.nanmedian(abs(painted)) < 0.1
    near = lowered_or_nearer(truth._replace(ground=None), np.random.default_rng(0))
    assert 0.3 < np.nanmedian(near.depth) / np.median(depth) < 0.75


def test_cached_features_train_as_the_encoder_would_and_are_kept(rendered, tmp_path):
    changes = {"data": [{"path": rendered, "cached_views": 5}], "cache_features": True, "batch": 2}
    recipe = read_recipe(SMOKE, changes)
    network = starting_network(recipe)
    assert not any(p.requires_grad for p in network.encoder.parameters())
    cached = CachedBatches(Batches(recipe, Path(), 2), network)
    cached.compute(network, None, 0, 1)
    cached.index()
    batch, _ = cached[0]
    with torch.no_grad():
        exact = network.encode(batch.rgb)
    assert len(cached.files) == 5 and (batch.tokens - exact).norm() < 0.01 * exact.norm()
    written = [file.stat().st_mtime_ns for file in cached.files]
    again = CachedBatches(Batches(read_recipe(SMOKE, changes | {"seed": 1}), Path(), 2), network)
    again.compute(network, None, 0, 1)
    again.index()
    assert [file.stat().st_mtime_ns for file in again.files] == written


def test_margins_widen_to_hold_new_frames_and_never_narrow(photo):
    frame = DepthEstimator(backend="torch", precision="fp32")(photo)  # With no INT8 offset.
    network = Network.load(ModelFolder())
    rough = np.exp(np.random.default_rng(0).laplace(0.6, 0.4, (480, 640))).astype(np.float32)

    def margins(truth):
        samples = [Sample("a", "b", "c", lambda: Truth(photo, truth))]
        widen_margins(network, 391, samples)
        return next(predictions(network, 391, samples))[1]

    kept = margins(frame.depth)
    assert kept.scale_error == pytest.approx(frame.prediction.scale_error, rel=0.1)
    widened = margins(frame.depth * rough)
    assert widened.scale_error == pytest.approx(0.6, abs=0.05)
    assert np.median(widened.error) == pytest.approx(0.4, abs=0.15)


def test_a_checkpoint_of_format_1_resumes(tmp_path):
    recipe, file = read_recipe(SMOKE), tmp_path / "checkpoint.safetensors"
    state = TrainingState(Objective(starting_network(recipe), recipe.loss, None), recipe)
    state.save(file)
    old = {k: v + 1 for k, v in load_file(file).items() if not any(a in k for a in ADDED_LAYERS)}
    save_file(old | {"format_version": torch.tensor(1)}, file)
    state.restore(file)
    assert state.step == 1 and (state.parameters["network.offset.bias"] == 1).all()


def test_sky_is_found_above_and_not_on_a_white_wall():
    rgb, depth = np.full((60, 90, 3), 60, np.uint8), np.full((60, 90), np.nan, np.float32)
    rgb[:20, :30], rgb[:50, 60:], rgb[40:, :30] = (120, 170, 240), 255, 255
    depth[30:35:2, ::2] = 9
    labels = with_sky(Truth(rgb, depth)).depth
    assert (labels[:21:3, 33:57:3] == SOLID).all() and (labels[30:35:2, ::2] == 9).all()
    rows, columns = np.nonzero(np.isinf(labels))
    assert (rows.max(), columns.max(), len(rows)) == (18, 27, 70)


def test_a_split_names_frames_or_folders(rendered, tmp_path):
    (tmp_path / "split.txt").write_bytes(
        "/000003.jpg x.png 518\r\n\r\n000005\r\n0000\r\n".encode("utf-8-sig")
    )
    assert [s.name for s in list_samples(Source(path=rendered, split=tmp_path / "split.txt"))] == [
        "000003.jpg",
        "000005.jpg",
    ]
