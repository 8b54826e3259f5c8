import struct
import zlib
from contextlib import suppress

import cv2
import numpy as np
import pytest
from encodings_of import BAYER, PLAIN, YUV, image
from hypothesis import given
from hypothesis import strategies as st
from sensor_msgs.msg import CameraInfo, CompressedImage, RegionOfInterest

from md2e_core import Camera, InputError
from md2e_core.messages.camera_info import choose_camera, decode_camera, is_rectified
from md2e_core.messages.images import decode_image

ENCODINGS = [*PLAIN, *YUV, *BAYER, "mono8", "mono16"]
X, Y = np.meshgrid(np.arange(64), np.arange(48))
RAMPS = np.dstack([250 - X, 20 + 3 * Y + X, 40 + Y]).astype(np.uint8)


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize(
    "layout", [{}, {"padding": 5}, {"big_endian": True, "bits": 12}, {"bits": 10}]
)
def test_every_encoding_gives_the_same_colours(encoding, layout):
    expected = RAMPS[..., [1, 1, 1]] if encoding.startswith("mono") else RAMPS
    decoded = decode_image(image(RAMPS, encoding, **layout))
    assert np.abs(decoded.astype(int) - expected)[1:-1, 1:-1].max() <= 4


@given(
    st.sampled_from(ENCODINGS),
    st.sampled_from(["width", "height", "step", "data"]),
    st.integers(-70, 70) | st.integers(0, 2**32 - 100),
)
def test_a_malformed_image_is_refused_or_unsheared(encoding, field, change):
    message = image(RAMPS, encoding)
    whole = decode_image(message)
    if field == "data":
        message.data = np.resize(
            message.data,
            len(message.data) + change % 9000 - 4500 if len(message.data) > 4500 else 7,
        )
    else:
        setattr(message, field, max(0, getattr(message, field) + change))
    with suppress(InputError):
        decoded = decode_image(message)
        assert (
            np.abs(
                decoded[2:-2, 2:-2].astype(int)
                - whole[2 : len(decoded) - 2, 2 : decoded.shape[1] - 2]
            ).max()
            == 0
        )


@given(
    st.text(max_size=12).map("{}?".format)
    | st.sampled_from(["", "32FC1", "16UC1", "rgb32", "yuv444", "bayer_8"])
)
def test_an_unknown_encoding_is_named(encoding):
    message = image(RAMPS)
    message.encoding = encoding
    with pytest.raises(InputError, match="encoding"):
        decode_image(message)


def compressed(data, kind="jpeg"):
    return CompressedImage(format=kind, data=bytes(data))


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
@given(
    cut=st.integers(0, 3000),
    flips=st.lists(st.tuples(st.integers(0, 3000), st.integers(0, 255)), max_size=4),
)
def test_a_damaged_compressed_image_never_crashes(suffix, cut, flips):
    data = bytearray(cv2.imencode(suffix, RAMPS[..., ::-1])[1])
    assert np.abs(decode_image(compressed(data)).astype(int) - RAMPS).mean() < 2
    with pytest.raises(InputError):
        decode_image(compressed(data[: cut % (len(data) * 3 // 4)]))
    for place, value in flips:
        data[place % len(data)] = value
    with suppress(InputError):
        assert decode_image(compressed(data)).shape[2] == 3


def test_compressed_bayer_gets_its_colours_back():
    mosaic = image(RAMPS, "bayer_grbg8").data.reshape(48, 64)
    decoded = decode_image(
        compressed(cv2.imencode(".png", mosaic)[1], "bayer_grbg8; png compressed ")
    )
    assert np.abs(decoded.astype(int) - RAMPS)[1:-1, 1:-1].max() <= 4


@pytest.mark.parametrize("size", [(8200, 4400), (60000, 60000)])
def test_over_8k_is_refused_from_the_header_alone(size):
    png = bytearray(cv2.imencode(".png", RAMPS)[1])
    png[16:24] = struct.pack(">II", *size)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    raw = image(RAMPS)
    raw.width, raw.height = size
    for message in (compressed(png, "png"), raw):
        with pytest.raises(InputError, match="limit"):
            decode_image(message)


def info(fx=500.0, fy=500.0, cx=319.5, cy=239.5, **fields):
    return CameraInfo(
        **{"width": 640, "height": 480, "k": [fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0]} | fields
    )


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (info(), (640, 480, 500, 500, 319.5, 239.5)),
        (info(), (320, 240, 250, 250, 159.5, 119.5)),
        (info(binning_x=2, binning_y=1), (320, 480, 250, 500, 159.5, 239.5)),
        (
            info(roi=RegionOfInterest(x_offset=400, y_offset=40, width=200, height=100)),
            (200, 100, 500, 500, -80.5, 199.5),
        ),
        (
            info(
                binning_x=2, binning_y=2, roi=RegionOfInterest(x_offset=100, width=400, height=200)
            ),
            (200, 100, 250, 250, 109.5, 119.5),
        ),
    ],
)
def test_camera_info_is_adapted_to_the_image(message, expected):
    assert decode_camera(message, *expected[:2]) == Camera(*expected)


@pytest.mark.parametrize(
    "message",
    [
        info(fy=1.0),
        info(cx=0.0),
        info(fx=1.0, fy=1.0),
        info(fx=float("nan")),
        info(width=848),
        info(d=[0.1] * 5, distortion_model="other"),
        info(d=[0.1]),
    ],
)
def test_implausible_camera_info_gives_way_and_says_why(message):
    camera, origin, [fault] = choose_camera(message, 640, 480, False, 90.0)
    assert (origin, camera.fx) == ("horizontal_fov", pytest.approx(320))
    assert fault.startswith("CameraInfo is ignored")


def test_an_uncalibrated_driver_is_no_fault():
    assert choose_camera(CameraInfo(width=640, height=480), 640, 480, False, 0) == (
        None,
        "estimated",
        [],
    )


def test_a_rectified_topic_uses_p_and_no_distortion():
    message = info(
        d=[0.1] * 5,
        distortion_model="plumb_bob",
        p=[450.0, 0.0, 310.0, 0.0, 0.0, 450.0, 230.0, 0.0, 0.0, 0.0, 1.0, 0.0],
    )
    assert decode_camera(message, 640, 480, is_rectified("/left/image_rect_color")) == Camera(
        640, 480, 450, 450, 310, 230
    )
    assert (
        decode_camera(message, 640, 480, is_rectified("/direct/image_raw")).distortion == (0.1,) * 5
    )


SIZES = st.sampled_from([0, 1, 2, 480, 640, 2**32 - 1])
NUMBERS = st.floats() | st.sampled_from([0.0, 240.0, 320.0, 500.0])


@given(st.tuples(*[NUMBERS] * 4), st.lists(st.floats(), max_size=9), st.tuples(*[SIZES] * 8))
def test_any_camera_info_gives_a_sound_camera_or_none(k, d, sizes):
    roi = RegionOfInterest(
        **dict(zip(["x_offset", "y_offset", "width", "height"], sizes[4:], strict=True))
    )
    message = info(
        *k,
        d=d,
        roi=roi,
        **dict(zip(["width", "height", "binning_x", "binning_y"], sizes[:4], strict=True)),
    )
    camera, origin, _ = choose_camera(message, 640, 480, False, 0)
    assert (
        origin == "estimated"
        if camera is None
        else camera.shape == (480, 640) and np.isfinite(camera.matrix).all()
    )
