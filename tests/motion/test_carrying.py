"""Depth between the pictures that the network sees."""

import numpy as np
import pytest
from known_scenes import FLOOR, WALL, Rover, mount_of

ROOM = [FLOOR, WALL, ((2, 0.4, 0), (2.5, 1.2, 0.8))]


def wrong_share(rover):
    """Of all pixels, those that are published and wrong."""
    return (np.abs(rover.frame.masked_depth()[1::2, 1::2] / rover.truth - 1) > 0.1).mean()


@pytest.mark.parametrize("motion", [{}, {"x": 0.03}, {"yaw": 1.0}], ids=str)
def test_the_network_runs_at_its_rate_and_depth_follows_the_camera(motion):
    rover, carried = Rover(1 / 30), []
    for number in range(12):
        rover.look(ROOM, mount_of(**{key: number * step for key, step in motion.items()}))
        carried.append(rover.frame.carried)
        assert wrong_share(rover) < 0.015
        assert np.isfinite(rover.frame.masked_depth()).mean() > 0.88
    assert sum(carried) >= 6 and not any(all(carried[n : n + 3]) for n in range(10))
    assert motion or carried == [False, True, True] * 4


def test_what_turns_into_view_is_unknown():
    rover = Rover(1 / 30)
    rover.look(ROOM)
    rover.look(ROOM, mount_of(yaw=2))
    assert rover.frame.carried and np.isnan(rover.frame.masked_depth()[:, :8]).all()


@pytest.mark.parametrize("size", [0.03, 0.06, 0.3])
@pytest.mark.parametrize("y", [-0.55, 0])
def test_an_obstacle_that_enters_is_never_what_was_behind_it(size, y):
    rover = Rover(1 / 30)
    rover.look(ROOM)
    behind = rover.truth
    rover.look([*ROOM, ((1, y, 0.2), (1.05, y + size, 0.2 + size))])
    new = rover.truth < 0.9 * behind
    assert new.any() and not (rover.frame.masked_depth()[1::2, 1::2][new] > 1.2).any()


@pytest.mark.parametrize("settings", [{"network_rate": 0}, {"steady": False}], ids=str)
def test_it_can_be_switched_off(settings):
    rover = Rover(1 / 30, **settings)
    for _ in range(3):
        rover.look(ROOM)
        assert not rover.frame.carried
