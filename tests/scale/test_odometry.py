"""The robot's motion as evidence, and the ways in which it lies."""

import numpy as np
import pytest
from known_scenes import FLOOR, WALL, Rover, mount_of

ROOM = [FLOOR, WALL, ((2, 0.4, 0), (2.5, 1.2, 0.8)), ((2.8, -1.5, 0), (3.2, -0.5, 1.2))]


@pytest.mark.parametrize("gain", [0.7, 1.4])
def test_travel_mends_scale_and_it_lasts_through_a_stop(gain):
    rover = Rover()
    for x in np.arange(20) * 0.04:
        rover.look(ROOM, mount_of(x=x), gain, pose=mount_of(x=x))
    assert rover.off < 0.05
    rover.period = 0.5
    for _ in range(10):
        rover.look(ROOM, mount_of(x=x), gain, pose=mount_of(x=x))
    assert rover.off < 0.08


@pytest.mark.parametrize(
    ("true", "told"),
    [
        (lambda n: {}, lambda n: {}),
        (lambda n: {"yaw": 2 * n}, lambda n: {"yaw": 2.1 * n}),
        (lambda n: {}, lambda n: {"x": 0.04 * n}),
        (lambda n: {"x": 0.04 * n}, lambda n: {}),
        (lambda n: {"x": 0.04 * n}, lambda n: {"x": 0.04 * n + 0.3 * (n > 6)}),
        (lambda n: {"x": 0.04 * n}, lambda n: {"x": 0.04 * n + 50 * (n > 6)}),
    ],
    ids=["stands", "turns", "wheels spin", "is pushed", "slips", "jumps"],
)
def test_it_does_no_harm(true, told):
    rover = Rover()
    for number in range(14):
        rover.look(ROOM, mount_of(**true(number)), pose=mount_of(**told(number)))
        assert rover.off < 0.05


def test_a_thing_that_moves_does_no_harm():
    rover = Rover()
    for x in np.arange(14) * 0.04:
        cart = ((1.8 + 0.7 * x, -0.4, 0), (2.2 + 0.7 * x, 0.3, 0.8))
        rover.look([*ROOM, cart], mount_of(x=x), pose=mount_of(x=x))
        assert rover.off < 0.05
