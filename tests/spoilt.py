"""Pictures with parts that show no scene, and pictures that only look so."""

import cv2
import numpy as np
from skimage import data

SHAPE = (480, 640)
Y, X = np.mgrid[:480, :640]


def jpeg(rgb, quality=85):
    return cv2.imdecode(cv2.imencode(".jpg", rgb, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], 1)


def plain(colour, noise=0):
    values = np.random.default_rng(0).normal(0, noise, (*SHAPE, 3)) + colour
    return values.clip(0, 255).astype(np.uint8)


def lettered(rgb, text="2026-03-01 12:34:56", at=(12, 30), size=0.8):
    return cv2.putText(rgb.copy(), text, at, cv2.FONT_HERSHEY_SIMPLEX, size, (255, 255, 255), 2)


def behind(photo, hidden, cover, blur=0):
    """The picture and `hidden`, where it shows `cover`."""
    share = hidden.astype(np.float32)
    share = (cv2.GaussianBlur(share, (0, 0), blur) if blur else share)[..., None]
    return np.rint(photo * (1 - share) + cover * share).astype(np.uint8), hidden


def undistorted(photo, k1):
    matrix = np.array([[500.0, 0, 326], [0, 500, 236], [0, 0, 1]])
    lens = np.array([k1, 0.05, 0, 0])
    wider = cv2.getOptimalNewCameraMatrix(matrix, lens, (640, 480), 1)[0]
    rgb, lit = (cv2.undistort(p, matrix, lens, None, wider) for p in (photo, plain(255)))
    return rgb, lit[..., 0] == 0


def broken_off(photo):
    whole = cv2.imencode(".jpg", photo)[1].tobytes()
    rgb = cv2.imdecode(np.frombuffer(whole[: len(whole) * 6 // 10] + b"\xff\xd9", np.uint8), 1)
    return rgb, cv2.erode((rgb == 128).all(2).view(np.uint8), np.ones((5, 5))) > 0


def _subtitled(photo):
    rgb, hidden = behind(photo, abs(Y - 239.5) > 180, plain(0))
    return lettered(rgb, at=(150, 460)), hidden


def _clock_panel(photo):
    rgb, hidden = behind(photo, (abs(Y - 42) < 24) & (abs(X - 190) < 170), plain(0))
    return lettered(rgb, at=(40, 50)), hidden


def _compressed(rgb, hidden):
    return jpeg(rgb), hidden


PARTLY = {
    "letterbox": lambda p: behind(p, abs(Y - 239.5) > 180, plain(0)),
    "compressed pillarbox": lambda p: _compressed(*behind(p, abs(X - 319.5) > 235, plain(16))),
    "grey padding": lambda p: behind(p, abs(Y - 239.5) > 150, plain(114)),
    "white border": lambda p: behind(p, (abs(Y - 240) > 210) | (abs(X - 320) > 290), plain(255)),
    "subtitles": _subtitled,
    "barrel rim": lambda p: undistorted(p, -0.3),
    "compressed pincushion rim": lambda p: _compressed(*undistorted(p, 0.4)),
    "lens circle": lambda p: behind(p, np.hypot(X - 325, Y - 236) > 270, plain(9, 3), 2),
    "half covered": lambda p: behind(p, X < 320, plain(8, 3)),
    "covered, with a clock": lambda p: behind(p, X < 320, lettered(plain(8, 3))),
    "softly covered": lambda p: behind(p, X + Y / 2 > 520, plain(14, 2), 6),
    "covered corner": lambda p: behind(p, X + Y < 450, plain(5, 2), 3),
    "finger": lambda p: behind(p, X < 260, plain((150, 30, 20), 2), 12),
    "broken JPEG": broken_off,
    "unfilled YUV": lambda p: behind(p, Y * 640 + X > 200_000, plain((0, 154, 0))),
    "clock panel": _clock_panel,
    "privacy mask": lambda p: behind(p, (abs(Y - 200) < 60) & (abs(X - 400) < 80), plain(90)),
}


def _colour_bars():
    colours = [(1, 1, 1), (1, 1, 0), (0, 1, 1), (0, 1, 0), (1, 0, 1), (1, 0, 0), (0, 0, 1)]
    rgb = (191 * np.array(colours, np.uint8))[X * 7 // 640]
    rgb[360:], rgb[360:, 480:] = 19, plain(128, 60)[360:, 480:]
    return rgb


def _panel_card():
    return lettered(
        cv2.rectangle(plain(60), (180, 190), (460, 290), (0, 0, 200), -1),
        "No Signal",
        (215, 255),
        1.4,
    )


WHOLLY = {
    "LED": lambda: cv2.circle(plain(0), (400, 200), 6, (255, 40, 40), -1),
    "LED in noise": lambda: cv2.circle(plain(12, 5), (400, 200), 20, (255, 255, 255), -1),
    "clock": lambda: lettered(plain(0)),
    "clock in noise": lambda: jpeg(lettered(plain(12, 6))),
    "card": lambda: jpeg(lettered(plain((0, 0, 255)), "NO SIGNAL", (150, 250), 2)),
    "card with a panel": _panel_card,
    "colour bars": lambda: jpeg(_colour_bars()),
    "compressed static": lambda: jpeg(plain(128, 60)),
    "static between bars": lambda: behind(plain(128, 60), abs(Y - 240) > 180, plain(0))[0],
}


def _texture(name):
    return cv2.cvtColor(getattr(data, name)()[:384], cv2.COLOR_GRAY2RGB)


def _dappled():
    lit = np.random.default_rng(1).random(SHAPE) < 0.02
    return plain(12, 2) + np.uint8(40) * lit[..., None]


def _simulated(floor, box=True):
    rgb = plain((178, 178, 178))
    rgb[240:] = floor
    return cv2.rectangle(rgb, (250, 180), (380, 300), (200, 30, 30), -1) if box else rgb


SCENES = {
    "gravel": lambda p: _texture("gravel"),
    "grass": lambda p: _texture("grass"),
    "brick": lambda p: _texture("brick"),
    "dim": lambda p: p // 8,
    "a half in deep shade": lambda p: behind(p, X < 320, p // 10)[0],
    "a dark floor": lambda p: behind(p, Y > 330, p // 7)[0],
    "trees in deep shade": lambda p: behind(p, X > 360, _dappled())[0],
    "a red wall": lambda p: behind(p, X < 260, plain((150, 30, 20), 2))[0],
    "a plain wall": lambda p: behind(p, X < 260, plain((190, 185, 170), 1))[0],
    "a simulator's box": lambda p: _simulated(128),
    "a simulator's empty world": lambda p: _simulated(90, box=False),
    "a simulator's wall": lambda p: _simulated(178),
}
