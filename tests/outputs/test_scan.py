"""A ground robot's scan, from a network whose depth is known."""

import numpy as np
import pytest
from known_scenes import FLOOR, WALL, Rover, mount_of

from md2e_core import ScanSettings

MOUNT = mount_of()


def box(x, height, low=0.0):
    return (x, -0.1, low), (x + 0.1, 0.1, height)


@pytest.mark.parametrize("gain", [0.6, 1, 5])
@pytest.mark.parametrize("height", [0.055, 0.15, 0.9])
def test_what_stands_on_the_floor_gets_its_range_at_any_scale(gain, height):
    rover = Rover()
    ahead = rover.look([FLOOR, WALL, box(1, height)], gain=gain, mount=MOUNT)
    assert ahead == pytest.approx(1, abs=0.06)
    assert np.isposinf(rover.ranges[[160, 200]]).all() and np.isnan(rover.ranges[:140]).all()


@pytest.mark.parametrize("pitch", [-2, -1, 1, 2])
def test_a_mounting_that_is_off_makes_no_false_mark(pitch):
    rover = Rover()
    ahead = rover.look([FLOOR, WALL, box(1, 0.2)], mount_of(pitch=10 + pitch), 1.5, mount=MOUNT)
    assert ahead == pytest.approx(1, abs=0.15)
    assert not (rover.ranges[np.r_[150:170, 190:210]] < 2.5).any()


def test_the_robot_passes_under_what_is_higher():
    rover = Rover()
    assert rover.look([FLOOR, WALL, box(2, 0.8, low=0.6)], mount=MOUNT) == pytest.approx(2, abs=0.1)
    assert rover.scanner(rover.frame, settings=ScanSettings(robot_height=0.5))[180] == np.inf


@pytest.mark.parametrize("gain", [1, 1.5])
def test_a_step_down_is_an_obstacle_and_never_floor(gain):
    landing, below = ((-9, -9, -1), (1, 9, 0)), ((1, -9, -1), (20, 9, -0.17))
    rover = Rover()
    assert rover.look([landing, below, WALL], gain=gain, mount=MOUNT) == pytest.approx(1, abs=0.12)
    assert any("below the floor" in note for note in rover.frame.notes)


def test_a_wrong_tf_is_named_and_not_used():
    rover = Rover()
    rover.look([FLOOR, WALL], mount=mount_of(pitch=40))
    assert rover.off < 1e-5 and "tilted 30 degrees" in rover.frame.notes[0]


def test_a_blind_camera_frees_nothing():
    rover = Rover()
    rover.look([FLOOR, WALL], mount=MOUNT)
    frame = rover.stream.step(np.zeros((240, 320, 3), np.uint8), 0.2, mount=MOUNT)
    assert np.isnan(rover.scanner(frame)).all()


def test_a_box_stays_marked_after_it_passes_beneath_the_picture():
    rover, mount = Rover(), mount_of(0.5, 5)
    for x in np.arange(0, 1.3, 0.06):
        pose = mount_of(0.5, 5, x)
        ahead = rover.look([FLOOR, WALL, box(1.5, 0.1)], pose, mount=mount, pose=pose)
        assert ahead == pytest.approx(1.5 - x, abs=0.08)


def test_a_passer_by_leaves_no_mark():
    rover = Rover()
    assert rover.look([FLOOR, WALL, box(1, 1.7)], mount=MOUNT, pose=MOUNT) < 1.1
    assert rover.look([FLOOR, WALL], mount=MOUNT, pose=MOUNT) == np.inf


def test_a_carried_frame_frees_no_bearing_with_something_new_in_it():
    rover = Rover(1 / 30)
    rover.look([FLOOR, WALL], mount=MOUNT)
    assert np.isnan(rover.look([FLOOR, WALL, box(2, 0.2)], mount=MOUNT))
    assert rover.frame.carried and np.isposinf(rover.ranges[160])


def test_a_wall_that_fills_the_view_does_not_recede():
    rover, mount, wall = Rover(), mount_of(pitch=0), ((1.5, -9, 0), (2, 9, 9))
    for x in np.arange(0, 1.3, 0.04):
        pose = mount_of(pitch=0, x=x)
        stuck = max(0.8 / (1.5 - x), 1)  # This network sees nothing nearer than 0.8 m.
        ahead = rover.look([FLOOR, wall], pose, stuck, mount=mount, pose=pose)
        if x > 1.15 and rover.frame.problem:  # So close, its mottle is a blur.
            assert np.isnan(rover.ranges).all()
        else:
            assert ahead == pytest.approx(1.5 - x, abs=0.08)
