import json
import re

import cv2
import numpy as np
import pytest
from PIL import Image

from md2e_core import Camera
from md2e_core.cli import main
from md2e_core.data.readers import Source, list_samples
from md2e_core.evaluation.metrics import PROTOCOLS, boundary_f1, depth_errors
from md2e_core.evaluation.tables import table
from md2e_core.picture.files import read_picture, to_uint16


def md2e(*arguments):
    return main([str(argument) for argument in arguments])


def test_infer_writes_every_format(tmp_path, photo, frame):
    Image.fromarray(photo).save(tmp_path / "my photo.v2.png")
    asked = ["--png", "--ply", "--stride", 1]
    assert md2e("infer", tmp_path / "my photo.v2.png", "--output", tmp_path, *asked) == 0
    stem, masked = tmp_path / "my photo.v2", frame.masked_depth()
    np.testing.assert_array_equal(np.load(f"{stem}.depth.npy"), frame.depth)
    np.testing.assert_array_equal(np.asarray(Image.open(f"{stem}.depth.png")), to_uint16(masked))
    assert Image.open(f"{stem}.preview.png").height > 480
    head, _, body = (tmp_path / "my photo.v2.ply").read_bytes().partition(b"end_header\n")
    vertices = np.frombuffer(body, [("xyz", "<f4", 3), ("rgb", "u1", 3)])
    assert f"element vertex {len(vertices)}\n".encode() in head
    np.testing.assert_array_equal(vertices["xyz"], frame.points()[np.isfinite(masked)])
    np.testing.assert_array_equal(vertices["rgb"], photo[np.isfinite(masked)])


def test_a_folder_as_people_have_it(tmp_path, photo, frame, capsys):
    (folder := tmp_path / "in").mkdir()
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(photo)).save(folder / "phone.png", exif=exif)
    Image.fromarray(photo).save(folder / "a.JPG")
    Image.fromarray(photo[:, ::-1]).convert("RGBA").save(folder / "a.png")
    Image.fromarray(photo[..., 1].astype(np.uint16) << 4).save(folder / "a-2.png")
    (folder / "broken.jpg").write_bytes((folder / "a.JPG").read_bytes()[:5000])
    (folder / "empty.mp4").touch()
    (folder / "notes.txt").touch()
    assert md2e("infer", folder, tmp_path / "absent.png", 97, "-o", tmp_path / "out") == 1
    errors = capsys.readouterr().err
    assert all(
        name in errors
        for name in ("broken.jpg", "empty.mp4", "absent.png", "as a webcam", "saved as a-3")
    )
    depths = {file.name.split(".")[0]: np.load(file) for file in (tmp_path / "out").glob("*.npy")}
    assert sorted(depths) == ["a", "a-2", "a-3", "phone"]
    np.testing.assert_array_equal(depths["phone"], frame.depth)
    np.testing.assert_array_equal(read_picture(folder / "a-2.png")[..., 0], photo[..., 1])


def test_infer_on_a_video(tmp_path, photo, frame):
    writer = cv2.VideoWriter(
        str(tmp_path / "clip.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 30, (640, 480)
    )
    for shift in range(5):
        writer.write(np.roll(photo[..., ::-1], shift, 1))
    writer.release()
    assert (
        md2e("infer", tmp_path / "clip.avi", "-o", tmp_path, "--max-frames", 4, "--depth-scale", 2)
        == 0
    )
    scales = [
        np.median(np.load(file) / frame.depth) for file in sorted((tmp_path / "clip").glob("*.npy"))
    ]
    assert scales == pytest.approx([2] * 4, rel=0.08)


def test_a_tape_measure_gives_the_depth_scale(tmp_path, photo, frame, capsys):
    Image.fromarray(photo).save(tmp_path / "a.png")
    metres = 1.5 * np.linalg.norm(frame.points()[450, 100])
    assert md2e("infer", tmp_path / "a.png", "-o", tmp_path, "--tape", 100, 450, metres) == 0
    assert float(re.search(r"depth_scale (\S+)", capsys.readouterr().out)[1]) == pytest.approx(
        1.5, abs=0.01
    )


def test_a_taped_scale_holds_with_and_without_a_calibration(tmp_path, photo, capsys):
    Image.fromarray(photo).save(tmp_path / "a.png")
    depths = []
    for lens in ([], ["--horizontal-fov", 36]):
        assert md2e("infer", tmp_path / "a.png", "-o", tmp_path, "--depth-scale", 0.7, *lens) == 0
        depths.append(np.load(tmp_path / "a.depth.npy"))
    np.testing.assert_array_equal(*depths)
    assert md2e("infer", tmp_path / "a.png", "-o", tmp_path, *lens, "--tape", 100, 450, 2) == 0
    scale = re.search(r"depth_scale (\S+)", capsys.readouterr().out)[1]
    assert md2e("infer", tmp_path / "a.png", "-o", tmp_path, *lens, "--depth-scale", scale) == 0
    points = Camera.from_fov(640, 480, 36).unproject(np.load(tmp_path / "a.depth.npy"))
    assert np.linalg.norm(points[450, 100]) == pytest.approx(2, rel=0.01)


def test_infer_says_a_videos_notes(tmp_path, photo, capsys):
    writer = cv2.VideoWriter(
        str(tmp_path / "a.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 30, (640, 480)
    )
    for picture in (photo[:240].repeat(2, 0), 0 * photo, 0 * photo):
        writer.write(picture)
    writer.release()
    asked = ["--horizontal-fov", 1.05, "--camera-height", 1, "--tape", 1, 1, 1]
    assert md2e("infer", tmp_path / "a.avi", "-o", tmp_path, *asked) == 0
    said = capsys.readouterr().err
    for note in ("2 times: no depth is given", "radians", "floor is not used", "--tape is not"):
        assert note in said


def test_label_writes_training_data(tmp_path, photo, frame, capsys):
    (folder := tmp_path / "in").mkdir()
    for name, picture in (("a", np.pad(photo, ((0, 0), (30, 30), (0, 0)))), ("black", 0 * photo)):
        Image.fromarray(picture).save(folder / f"{name}.png")
    assert md2e("label", folder, "-o", tmp_path / "out", "--model", "small") == 0
    assert "1 of 2 pictures" in capsys.readouterr().out
    [sample] = list_samples(Source(path=tmp_path / "out"))
    _, depth, camera, ground = sample.load()
    assert np.nanmax(abs(depth - frame.depth)) < 0.001 and sample.source == "model-labelled"
    assert camera.fx == pytest.approx(frame.camera.fx, abs=0.01)
    assert np.nanmean(ground[440:]) > 0.9 and np.nanmax(ground[:100]) == 0


def test_evaluate_writes_a_report(rendered, tmp_path, capsys):
    assert md2e("evaluate", rendered, "-o", tmp_path / "report") == 0
    metrics = json.loads((tmp_path / "report/metrics.json").read_text())
    figures = metrics["sources"]["rendered"]
    assert figures["frames"] == 12 and figures["abs_rel_aligned"] < figures["abs_rel"] < 0.5
    assert f"{figures['abs_rel']:.3f}" in capsys.readouterr().out
    assert abs(metrics["score_fit"]["r_focal"]) <= metrics["score_fit"]["r"] <= 1
    assert "Boundary F1" in (tmp_path / "report/report.md").read_text(encoding="utf-8")
    assert (tmp_path / "report/worst.png").exists()
    assert md2e("evaluate", rendered, "-o", tmp_path / "report") == 1


def test_metric_values():
    truth = np.array([[1, 2, 5, np.nan, np.inf]], np.float32)
    errors = depth_errors(np.array([[1.1, 3, 5, 7, 7]], np.float32), truth, "any")
    expected = {
        "abs_rel": 0.2,
        "rmse": (1.01 / 3) ** 0.5,
        "log10": np.log10(1.65) / 3,
        "delta1": 2 / 3,
        "delta2": 1,
        "band_2": 0.5,
    }
    assert {name: errors[name] for name in expected} == pytest.approx(expected)
    doubled = depth_errors(2 * np.nan_to_num(truth, posinf=1), truth, "any")
    assert (doubled["abs_rel"], doubled["abs_rel_aligned"]) == (1, 0)


@pytest.mark.parametrize(
    ("source", "shape", "box"),
    [("nyu", (480, 640), [45, 41, 470, 600]), ("kitti", (375, 1242), [166, 56, 371, 1184])],
)
def test_protocol_crops(source, shape, box):
    scored = np.argwhere(PROTOCOLS[source].scored(np.full(shape, 5.0)))
    assert [*scored.min(0), *scored.max(0)] == box


def test_boundary_f1():
    step = np.ones((30, 40), np.float32)
    step[:, 20:] = 2
    assert [
        boundary_f1(depth, step) for depth in (3 * step, np.roll(step, 8, 1), 0 * step + 1)
    ] == [1, 0, 0]


def test_names_stay_text_in_tables():
    assert table(["Name"], [["<b>|[a](b)\n"]]).splitlines()[2] == r"| \<b\>\|\[a\](b) |"


def test_doctor(estimator, capsys):
    assert md2e("doctor") == 0
    report = capsys.readouterr().out
    assert (
        f"would run   {estimator.backend} {estimator.precision}" in report
        and "self-check  passed" in report
    )


def test_benchmark(estimator, tmp_path):
    assert (
        md2e("benchmark", "--size", "320x240", "--frames", 3, "--json", tmp_path / "out.json") == 0
    )
    result = json.loads((tmp_path / "out.json").read_text())
    stages = result["sizes"]["320x240"]
    assert result["backend"] == estimator.backend and result["peak_memory_mb"] > 50
    assert (
        0
        < stages["enlarge"]["median_ms"]
        < stages["depth, in all"]["median_ms"]
        <= stages["depth, in all"]["p95_ms"]
    )
