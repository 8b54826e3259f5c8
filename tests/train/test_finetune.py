import re
import shutil

import numpy as np
import pytest
import torch
from known_scenes import CAMERA, Told, room
from recordings import OPTICAL, header, link, write_rgbd, write_tf
from safetensors.torch import load_file, save_file

from md2e_core import DepthStream
from md2e_core.bag.writing import BagWriter
from md2e_core.cli import main
from md2e_core.data.bag_labels import LABELLED, MEASURED, bag_labels, measured_depth
from md2e_core.data.labelling import Labelling
from md2e_core.data.readers import Source, list_samples
from md2e_core.messages.outputs import camera_fields, image_fields, scan_fields
from md2e_core.model.folder import ModelFolder
from md2e_core.model.network import ADDED_LAYERS
from md2e_core.train import loop
from md2e_core.train.finetune import Outcome, is_better
from md2e_core.train.losses import Objective
from md2e_core.train.recipe import Recipe
from md2e_core.train.run_folder import RunFolder
from md2e_core.train.start import starting_network
from md2e_core.train.state import TrainingState


def finetune(*arguments):
    return main(["finetune", *map(str, arguments)])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda depth: 5 * depth, "5.0 times larger"),
        (lambda depth: 10 / depth, "is it disparity"),
        (lambda depth: np.random.default_rng(0).permuted(depth), "is it registered"),
        (lambda depth: depth, "md2e's own depth"),
        (lambda depth: 0 * depth, "no pixel with depth"),
    ],
)
def test_wrong_depth_is_refused_with_its_cause(tmp_path, photo, frame, spoil, cause, capsys):
    bag = write_rgbd(tmp_path / "bag", [(photo, spoil(frame.depth), frame.camera)] * 10)
    assert finetune(bag, "-o", tmp_path / "run") == 1
    assert cause in capsys.readouterr().err and not (tmp_path / "run").exists()


def test_a_run_outlives_its_starting_model_and_owns_up_to_no_gain(
    tmp_path, photo, frame, monkeypatch, capsys
):
    def killed(*_):
        raise KeyboardInterrupt

    model = shutil.copytree(ModelFolder().path, tmp_path / "model")
    noisy = frame.depth * np.random.default_rng(0).lognormal(0, 0.2, frame.depth.shape)
    bag = write_rgbd(tmp_path / "bag", [(photo, noisy, frame.camera)] * 10)
    command = [bag, "-o", tmp_path / "run", "--steps", 1, "--model", model]
    with monkeypatch.context() as patched:
        patched.setattr(loop, "write_model", killed)
        assert finetune(*command) == 130
    shutil.rmtree(model)
    assert finetune(*command) == 0
    said = capsys.readouterr().out
    assert "is no better" in said and "Use it" not in said
    tuned = ModelFolder(tmp_path / "run/model")
    assert tuned.spec.relative_error >= ModelFolder().spec.relative_error


@pytest.mark.parametrize("sqe", [True, "weighed"])
def test_a_checkpoint_from_weights_that_are_no_longer_shipped_is_whole(tmp_path, sqe):
    def state_of(recipe):
        return TrainingState(Objective(starting_network(recipe), recipe.loss, None), recipe)

    then = Recipe(data=[{}], steps=1, sqe=sqe, lora_rank=8, lora_from_block=7)
    run, old = RunFolder(tmp_path), state_of(then)
    sum(value.sum() for name, value in old.parameters.items() if "encoder" in name).backward()
    assert old.update()  # So that the optimizer's moments are stored too.
    old.save(run.checkpoint)
    tensors = load_file(run.checkpoint)
    kept = {k: v + 1 for k, v in tensors.items() if not any(a in k for a in ADDED_LAYERS)}
    save_file(kept | {"format_version": torch.tensor(1)}, run.checkpoint)
    old.restore(run.checkpoint)
    new = state_of(run.as_begun(Recipe(data=[{}], steps=1, start_from="shipped")))
    new.restore(run.checkpoint)
    torch.testing.assert_close(new.parameters, old.parameters, rtol=0, atol=0)


def robot_bag(path, photo, frame, count, scan_topic="/scan", upside_down=False):
    """A level scan at the lens's height says that all is 1.6 times as far as it looks."""
    x, _, z = frame.camera.unproject(1.6 * frame.depth)[240].T
    bearings = np.linspace(-0.4, 0.4, 60)
    ranges = np.interp(-bearings, np.arctan2(x, z), np.hypot(x, z), np.nan, np.nan)
    scan = scan_fields(ranges.astype(np.float32), 50)
    scan |= {"angle_min": -0.4, "angle_increment": 0.8 / 59}
    turn, rgb = ((0.5,) * 4, photo[::-1, ::-1]) if upside_down else (OPTICAL, photo)
    with BagWriter(path, "mcap") as writer:
        write_tf(writer, "/tf_static", 0, link(0, "base_link", "optical", turn=turn))
        writer.add("/camera_info", "CameraInfo", 1, header(1), camera_fields(frame.camera))
        for time in range(10**9, (count + 4) * 10**9 // 4, 10**9 // 4):
            writer.add(scan_topic, "LaserScan", time, header(time, "base_link"), scan)
            writer.add("/image", "Image", time + 1, header(time), image_fields(rgb, "rgb8"))
    return path


def test_bags_with_a_scan_and_no_depth_teach_its_scale(tmp_path, photo, frame, capsys):
    bags = [robot_bag(tmp_path / name, photo, frame, 6) for name in "ab"]
    command = [*bags, "-o", tmp_path / "run", "--teacher", "small", "--steps", 25]
    assert finetune(*command) == 0
    said = capsys.readouterr().out
    before, after = map(float, re.findall(r"measurements +\| \w+ +\| 2 +\| (\S+)", said))
    assert before == pytest.approx(1 - 1 / 1.6, abs=0.03) and after < 0.9 * before
    assert "Use it" in said
    spec = ModelFolder(tmp_path / "run/model").spec
    assert spec.own_camera and LABELLED in spec.sources and MEASURED not in spec.sources
    assert len(list_samples(Source(path=tmp_path / "run/labels", only=[LABELLED]))) == 12

    shutil.rmtree(tmp_path / "run/model")
    assert finetune(*command[1:]) == 1
    assert "labels of other bags" in capsys.readouterr().err


def test_labels_are_corrected_and_upright(tmp_path, photo, frame):
    bag = robot_bag(tmp_path / "bag", photo, frame, 2, upside_down=True)
    *_, (labels, _), (measured, _) = bag_labels(Labelling(teacher="small", bags=[bag]))
    np.testing.assert_array_equal(labels.rgb, photo)
    assert np.nanmedian(labels.depth / frame.depth) == pytest.approx(1.6, abs=0.05)
    rows = np.nonzero(np.isfinite(measured.depth))[0]
    assert len(rows) > 30 and abs(rows - len(measured.depth) / 2).max() < 2


def test_md2es_own_outputs_teach_nothing(tmp_path, photo, frame, capsys):
    bag = robot_bag(tmp_path / "bag", photo, frame, 10, "/md2e/scan")
    assert main(["bag", str(bag), "-o", str(tmp_path / "own"), "--prefix", "/mono"]) == 0
    command = [tmp_path / "own", "-o", tmp_path / "run", "--teacher", "small"]
    assert finetune(*command) == 1 and "md2e's own depth" in capsys.readouterr().err
    assert finetune(*command, "--ignore-depth") == 1 and "measures scale" in capsys.readouterr().err
    assert not list((tmp_path / "run").iterdir())


def test_the_floor_is_measured_whatever_the_teacher_says(photo):
    mount, floor = np.eye(4), room() < 5
    mount[:3] = [[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 1]]
    stream = DepthStream(Told().told(2 * room(), ground=floor.astype(np.float32)))
    frame = stream.step(photo[::4, ::4], 0, CAMERA, mount=mount)
    known = np.isfinite(measured := measured_depth(frame, stream.evidence))
    assert known[floor].mean() > 0.9 and not known[~floor].any()
    np.testing.assert_allclose(measured[known], room()[known], rtol=1e-4)


@pytest.mark.parametrize(
    ("afters", "better"), [((0.5, 0.9), True), ((0.98, 0.5), False), ((0.5, 1.1), False)]
)
def test_a_gain_on_the_floor_alone_is_not_recommended(afters, better):
    assert is_better([Outcome("", {"abs_rel": 1}, {"abs_rel": a}) for a in afters]) == better
