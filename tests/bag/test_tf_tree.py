import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from recordings import link

from md2e_core import InputError
from md2e_core.bag.tf_tree import TfTree
from md2e_core.messages.transforms import transform_matrix

SYSTEM_PYTHON = ["/usr/bin/python3", "-I"]
SECOND = 10**9


def random_case(rng):
    """A forest of static and moving links, out of order, with slashes and some that are invalid."""
    links = []
    for child in range(1, 8):
        static, parent = bool(rng.random() < 0.4), f"f{rng.integers(child)}"
        for _ in range(0 if rng.random() < 0.08 else 2 if static else 12):
            turn = rng.normal(size=4)
            turn /= np.linalg.norm(turn) * (1 if rng.random() < 0.9 else 1.1)
            names = ("/" * rng.integers(2) + name for name in (parent, f"f{child}"))
            time = int(rng.integers(100 * SECOND, 108 * SECOND))
            links.append([static, time, *names, rng.normal(size=3).tolist(), turn.tolist()])
    times = [0, 0, *rng.integers(99 * SECOND, 109 * SECOND, 14).tolist()]
    pairs = (rng.choice(8, 2, replace=False) for _ in times)
    return links, [[f"f{a}", f"f{b}", time] for (a, b), time in zip(pairs, times, strict=True)]


def test_it_agrees_with_a_real_tf2_on_random_trees():
    if not Path("/usr/lib/python3/dist-packages/tf2_py").exists():
        pytest.skip("needs Debian's python3-tf2")
    cases = [random_case(np.random.default_rng(seed)) for seed in range(60)]
    command = [*SYSTEM_PYTHON, Path(__file__).with_name("real_tf2.py")]
    real = subprocess.run(command, input=json.dumps(cases), capture_output=True, text=True, env={})
    assert real.returncode == 0, real.stderr
    found = 0
    for (links, questions), answers in zip(cases, json.loads(real.stdout), strict=True):
        tree = TfTree()
        for static, *fields in links:
            tree.add(link(*fields), static)
        for (target, source, time), answer in zip(questions, answers, strict=True):
            if answer is None:
                with pytest.raises(InputError):
                    tree(target, source, time / SECOND or None)
                continue
            expected = transform_matrix(link(0, "", "", *answer).transform)
            actual, _ = tree(target, source, time / SECOND or None)
            np.testing.assert_allclose(actual, expected, atol=1e-4)
            found += 1
    assert 300 < found < 900


def test_it_forgets_what_is_old_and_starts_afresh_when_time_jumps_back():
    tree = TfTree()
    for second in (*range(100, 130), 5):
        tree.add(link(second * SECOND, "a", "b", (second, 0, 0)), static=False)
        if second == 129:
            assert tree("a", "b", 120.5)[0][0, 3] == 120.5
            with pytest.raises(InputError):
                tree("a", "b", 115)
    assert tree("a", "b", None)[1] == 5
