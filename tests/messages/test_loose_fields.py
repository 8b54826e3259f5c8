"""Messages as drivers really fill them."""

import struct
from contextlib import suppress
from itertools import groupby

import cv2
import numpy as np
import pytest
from encodings_of import image
from hypothesis import given
from hypothesis import strategies as st
from test_messages import ENCODINGS, RAMPS, compressed, info

from md2e_core import InputError
from md2e_core.messages.camera_info import choose_camera, decode_camera
from md2e_core.messages.images import decode_depth, decode_image
from md2e_core.picture.bit_depth import BitDepth


def encoded(suffix, pixels):
    return cv2.imencode(suffix, pixels)[1].tobytes()


def distance(decoded, expected=RAMPS):
    return np.abs(decoded.astype(int) - expected)[1:-1, 1:-1].mean()


@given(
    st.sampled_from(ENCODINGS),
    st.sampled_from([str, str.upper, " {} ".format]),
    st.sampled_from(["zero", "pixels", "length", "share"]),
)
def test_a_loose_step_or_name_changes_nothing(encoding, spelt, step):
    message = image(RAMPS, encoding)
    expected, length = decode_image(message), len(message.data)
    message.encoding = spelt(encoding)
    message.step = {"zero": 0, "pixels": 64, "length": length, "share": length // 48}[step]
    np.testing.assert_array_equal(decode_image(message), expected)


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
@pytest.mark.parametrize("encoding", ["yuv422", "rgb8", "mjpeg"])
@pytest.mark.parametrize("length", [0, 64 * 48 * 2])
def test_a_file_in_an_image_is_decoded(suffix, encoding, length):
    message = image(RAMPS, "yuv422")
    message.encoding = encoding
    message.data = encoded(suffix, RAMPS[..., ::-1]).ljust(length, b"\0")
    assert distance(decode_image(message)) < 2


def test_pixels_that_begin_like_a_jpeg_are_pixels():
    rgb = RAMPS.copy()
    rgb[0, :2] = (255, 216, 255), (224, 216, 255)
    np.testing.assert_array_equal(decode_image(image(rgb)), rgb)


@given(st.sampled_from(["mono16", "bayer_rggb16", "rgb16"]), st.sampled_from([10, 12]), st.data())
def test_stray_pixels_and_dark_frames_leave_brightness_alone(encoding, bits, draw):
    def decoded(rgb, strays=()):
        message = image(rgb, encoding, bits=bits)
        for place, value in strays:
            message.data.view("<u2")[place] = value
        return decode_image(message, depth)

    depth = BitDepth()
    stray = st.tuples(st.integers(0, 3000), st.sampled_from([1 << bits, 65535]))
    clean = decoded(RAMPS)
    assert np.median(abs(decoded(RAMPS, draw.draw(st.lists(stray, max_size=4))) - clean)) == 0
    decoded(RAMPS)
    decoded(RAMPS, [(slice(None), 65535)])  # A corrupt frame.
    dark = [decoded(RAMPS // 8) for _ in range(6)][-1]
    assert distance(dark, clean // 8) < 1


def test_16_bit_colour_keeps_its_low_bits_in_a_png_and_beside_a_full_alpha():
    png = encoded(".png", RAMPS[..., ::-1].astype(np.uint16) << 2)
    assert distance(decode_image(compressed(png, "bgr16; png compressed bgr16"))) == 0
    message = image(RAMPS, "bgra16", bits=10)
    message.data.view("<u2")[3::4] = 65535
    assert distance(decode_image(message)) == 0


GREY = RAMPS[..., 1]


@pytest.mark.parametrize(
    ("kind", "given_to_opencv", "expected"),
    [
        ("jpeg", RAMPS[..., ::-1], RAMPS),
        ("rgb8; jpeg compressed bgr8", RAMPS[..., ::-1], RAMPS),
        ("bgra8; jpeg compressed bgr8", RAMPS[..., ::-1], RAMPS),
        ("rgb8; jpeg compressed rgb8", RAMPS, RAMPS),
        ("bgr8; jpeg compressed rgb8", RAMPS, RAMPS),
        ("yuv422; jpeg compressed ", RAMPS[..., ::-1], RAMPS),
        ("bayer_rggb8; jpeg compressed bgr8", RAMPS[..., ::-1], RAMPS),
        ("bayer_rggb8; jpeg compressed mono8", GREY, GREY[..., None]),
    ],
)
def test_compressed_colours_are_those_of_image_transport(kind, given_to_opencv, expected):
    decoded = decode_image(compressed(encoded(".jpg", given_to_opencv), kind))
    assert distance(decoded, expected) < 2
    assert expected.shape[2] == 3 or not np.ptp(decoded, axis=2).any()


def rvl(units):
    """Written from the code's definition: runs, folded steps, and three bits a nibble."""
    numbers, last = [0] * bool(units.flat[0]), 0
    for known, run in groupby(units.ravel().tolist(), bool):
        numbers.append(len(run := list(run)))
        for value in run * known:
            numbers.append(2 * (value - last) if value >= last else 2 * (last - value) - 1)
            last = value
    digits = [f"{number:o}"[::-1] for number in numbers + [0] * (not units.flat[-1])]
    text = "".join(
        f"{int(d) + 8:x}" if i + 1 < len(n) else d for n in digits for i, d in enumerate(n)
    )
    words = bytes.fromhex(text + "0" * (-len(text) % 8))
    return struct.pack("<II", *units.shape[::-1]) + np.frombuffer(words, ">u4").byteswap().tobytes()


def compressed_depth(metres, encoding, codec):
    near, shift = 100 * 101, 1 - 100 * 101 / 10
    units = np.nan_to_num(1000 * metres if encoding == "16UC1" else near / metres + shift)
    body = rvl(units.astype("u2")) if codec == " rvl" else encoded(".png", units.astype("u2"))
    header = struct.pack("<iff", 0, near, shift)
    return compressed(header + body, f"{encoding}; compressedDepth{codec}")


CODECS = st.sampled_from(["16UC1", "32FC1"]), st.sampled_from(["", " png", " rvl"])


def some_depth(seed):
    rng = np.random.default_rng(seed)
    return np.where(rng.random((16, 20)) < rng.random(), np.nan, rng.uniform(0.3, 9.9, (16, 20)))


@given(st.integers(0, 999), *CODECS)
def test_compressed_depth_is_read(seed, encoding, codec):
    message = compressed_depth(metres := some_depth(seed), encoding, codec)
    np.testing.assert_allclose(decode_depth(message), metres, rtol=0.004)
    with pytest.raises(InputError, match="not a photograph"):
        decode_image(message)


@given(*CODECS, st.integers(0, 900), st.lists(st.tuples(st.integers(0), st.integers(0, 255))))
def test_damaged_compressed_depth_is_depth_or_refused(encoding, codec, cut, flips):
    whole = compressed_depth(some_depth(1), encoding, codec)
    data = bytearray(whole.data)
    with pytest.raises(InputError):
        decode_depth(compressed(data[: cut % (len(data) - 30)], whole.format))
    for place, value in flips:
        data[place % len(data)] = value
    with suppress(InputError):
        assert not (decode_depth(compressed(data, whole.format)) <= 0).any()


@given(
    st.sampled_from(
        [
            ("equidistant", ["equidistant", "Fisheye", "kannala-brandt"], 4),
            ("plumb_bob", ["plumb_bob", "", "radtan", "rational_polynomial", "Plumb Bob"], 2),
            ("plumb_bob", ["plumb_bob", "rational_polynomial", "Brown Conrady"], 5),
            ("rational_polynomial", ["plumb_bob", "rational_polynomial"], 8),
        ]
    ),
    st.sampled_from([0, 2, 3, 4, 10]),
    st.data(),
)
def test_padded_and_renamed_lenses_are_read(lens, zeros, draw):
    model, names, count = lens
    terms = [0.01 * (1 + number) for number in range(count)]
    message = info(d=terms + [0.0] * zeros, distortion_model=draw.draw(st.sampled_from(names)))
    camera = decode_camera(message, 640, 480)
    assert np.trim_zeros(list(camera.distortion)) == terms
    assert (camera.distortion_model == "equidistant") == (model == "equidistant")


def test_a_fisheye_with_a_fifth_term_is_read_only_if_that_is_zero():
    padded, other = (info(d=[0.1, 0, 0, 0, k], distortion_model="equidistant") for k in (0, 0.1))
    assert decode_camera(padded, 640, 480).distortion == (0.1, 0, 0, 0)
    assert "5 coefficients" in choose_camera(other, 640, 480, False, 0)[2][0]


@pytest.mark.parametrize(
    ("centre", "size"), [((160, 120), "320x240"), ((161.3, 118.2), "323x236"), ((400, 300), "800x")]
)
def test_the_centre_of_another_size_is_set_aside(centre, size):
    camera, _, [note] = choose_camera(info(277, 277, *centre), 640, 480, False, 0)
    assert camera is None and f"the centre of about {size}" in note


@pytest.mark.parametrize("centre", [(311.2, 254.9), (262.4, 201.7), (200, 240)])
def test_a_real_off_centre_lens_is_believed(centre):
    assert choose_camera(info(500, 500, *centre), 640, 480, False, 0)[1:] == ("camera_info", [])


def test_a_stereo_offset_is_named():
    message = info(p=[500, 0, 320, -47.5, 0, 500, 240, 0, 0, 0, 1, 0])
    camera, _, [note] = choose_camera(message, 640, 480, True, 0)
    assert camera.fx == 500 and "0.095 m right of and 0.000 m below" in note
