"""The SQE, the depth-to-edge transform and the losses, against plain references."""

import cv2
import numpy as np
import pytest
import torch

from md2e_core.model.depth_to_edge import edge_labels, edge_strength
from md2e_core.model.folder import ModelFolder
from md2e_core.model.network import Network
from md2e_core.model.sqe import SpectralQuantileEstimator
from md2e_core.train.losses import (
    Batch,
    LossWeights,
    Objective,
    balanced_cross_entropy,
    relative_error,
    ripple,
    scale_invariant,
)


def plain_sqe(edges, p, sharpness, cutoff, mix):
    height, width = edges.shape
    x = edges * (1 - mix + mix * np.outer(np.hanning(height + 1)[:-1], np.hanning(width + 1)[:-1]))
    radius = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.fftfreq(width))
    power = np.abs(np.fft.fft2(x - x.mean())) ** 2 * (1 - np.exp(-((radius / cutoff) ** 2))) + 1e-12
    centres = np.linspace(0, radius.max(), 256)
    shares = np.exp(-0.5 * ((radius[..., None] - centres) / (1.5 * centres[1])) ** 2)
    rings = (power[..., None] * shares / shares.sum(-1, keepdims=True)).sum((0, 1))
    choice = np.exp(-sharpness * np.abs(np.cumsum(rings) / rings.sum() - p))
    frequency, floor = centres @ choice / choice.sum(), 0.02 * radius.max()
    return radius.max() / (floor + 0.01 * np.logaddexp(0, (frequency - floor) / 0.01))


def plain_strength(depth):
    height, width = depth.shape
    saliency, strength = np.zeros((2, height, width))
    for y, x in np.ndindex(height, width):
        for dy, dx in ((0, 1), (1, 0), (1, 1), (1, -1)):
            if dy <= y < height - dy and abs(dx) <= x < width - abs(dx):
                saliency[y, x] += np.nan_to_num(
                    abs(1 / depth[y + dy, x + dx] - 1 / depth[y - dy, x - dx])
                )
    for y, x in np.ndindex(height - 2, width - 2):
        weights = np.exp(saliency[y : y + 3, x : x + 3])
        strength[y + 1, x + 1] = (weights[1, 1] - weights.min()) / weights.sum()
    return strength


def outlines(shape, blur):
    canvas = cv2.circle(np.zeros(shape, np.float32), (20, 18), 11, 1)
    return cv2.GaussianBlur(cv2.line(canvas, (3, 30), (45, 2), 1), (0, 0), blur)


@pytest.mark.parametrize("shape", [(36, 48), (35, 49), (42, 63)])
@pytest.mark.parametrize("logits", [(0, 0, 0, 0), (1, -2, 0.5, 2)])
def test_sqe_equals_a_full_fft(shape, logits):
    sqe, edges = SpectralQuantileEstimator().requires_grad_(False), outlines(shape, 0.8)
    sqe.logits[:] = torch.tensor(logits)
    expected = plain_sqe(edges.astype(float), *map(float, sqe.scalars()))
    assert float(sqe(torch.tensor(edges)[None])) == pytest.approx(expected, rel=1e-4)


def test_sqe_starts_mid_range_grows_with_blur_and_ignores_gain():
    sqe = SpectralQuantileEstimator().requires_grad_(False)
    assert [float(value) for value in sqe.scalars()] == pytest.approx([0.5, 42.5, 0.06, 0.5])
    maps = torch.tensor(np.stack([outlines((48, 64), blur) for blur in (0.4, 1, 2)]))
    assert (sqe(maps).diff() > 0).all()
    assert torch.allclose(sqe(0.2 * maps), sqe(maps), rtol=1e-4)


def test_edge_strength_equals_plain_loops():
    depth = np.random.default_rng(0).uniform(0.5, 6, (12, 15))
    depth[4, 5], depth[8, 9] = np.nan, np.inf
    actual = edge_strength(torch.tensor(depth)[None])[0].numpy()
    np.testing.assert_allclose(actual[1:-1, 1:-1], plain_strength(depth)[1:-1, 1:-1], atol=1e-12)


def test_labels_lie_on_steps_and_not_on_walls_or_slopes():
    flat = torch.full((1, 40, 40), 2.0)
    slope = 1 / torch.linspace(0.1, 1, 40).expand(1, 40, 40)
    step = flat.clone()
    step[..., 20:] = 4
    assert not edge_labels(flat, 0).any()
    assert not edge_labels(slope, 0.05).any()
    assert edge_labels(step, 0.05)[0, 5:-5].nonzero()[:, 1].unique().tolist() == [19, 20]


def test_loss_values():
    known = torch.tensor([[[True, True, False]]])
    assert float(scale_invariant(torch.tensor([[[0.1, 0.3, 9]]]), known)) == pytest.approx(
        0.05 - 0.85 * 0.04
    )
    logit, labels = torch.tensor([[[2.0, 0, 0, 0]]]), torch.tensor([[[True, False, False, False]]])
    expected = (np.log1p(np.exp(-2)) + np.log(2)) / 2
    assert float(balanced_cross_entropy(logit, labels, labels | True)) == pytest.approx(expected)


def test_the_relative_loss_is_abs_rel_and_then_grows_slowly():
    ratios = torch.tensor([0.5, 1, 2, np.e**3])
    assert relative_error(ratios.log()).tolist() == pytest.approx([0.5, 0, 1, 3 * np.e - 1])


def test_ripples_are_flattened_and_planes_and_edges_left():
    plane = 1 / (0.05 + 0.01 * torch.arange(28.0)[:, None] + 0.002 * torch.arange(28.0))[None]
    assert float(ripple(plane)) < 1e-6
    assert float(ripple(plane * (1 + 0.02 * torch.arange(28.0).sin()))) > 0.01
    step = torch.ones(1, 28, 28).index_fill(2, torch.arange(14), 2).requires_grad_()
    ripple(step).backward()
    assert not step.grad.any()


@pytest.fixture(scope="module")
def objective():
    return Objective(shipped_with(sqe=True), LossWeights(), None)


def shipped_with(sqe):
    shipped = Network.load(ModelFolder())
    network = Network(shipped.architecture.model_copy(update={"sqe": sqe}))
    network.load_state_dict(shipped.state_dict(), strict=False)
    return network


def stepped_batch(photo, dense):
    depth = torch.full((1, 28, 42), 2.0)
    depth[..., 20:] = 4
    return Batch(
        torch.tensor(photo[None, 200:256, 200:284]),
        depth,
        torch.tensor([dense]),
        torch.zeros(1),
        (depth > 3).float(),
    )


@pytest.mark.parametrize(
    ("term", "reached", "spared"),
    [
        ("focal", "fov_head", ("encoder", "decoder", "depth_head", "sqe", "offset")),
        ("depth", "sqe", ("fov_head", "depth_to_edge")),
        ("consistency", "depth_to_edge", ("fov_head",)),
        ("ground", "ground_head", ("depth_head", "view_head")),
        ("edge", "edge_head", ("depth_head", "fov_head")),
    ],
)
def test_where_gradients_flow(objective, photo, term, reached, spared):
    objective.zero_grad()
    objective(stepped_batch(photo, True))[1][term].backward()
    moved = " ".join(
        n for n, p in objective.named_parameters() if p.grad is not None and p.grad.any()
    )
    assert reached in moved
    assert not [part for part in spared if part in moved]


def test_only_dense_depth_gives_edge_losses(objective, photo):
    dense, sparse = (set(objective(stepped_batch(photo, kind))[1]) for kind in (True, False))
    assert dense - sparse == {"edge", "score", "consistency"}


def test_frames_without_labels_take_their_edges_from_predicted_depth(objective, photo):
    own = Objective(objective.network, LossWeights(own_edge=1), None)
    dense, sparse = (own(stepped_batch(photo, kind))[1]["own_edge"] for kind in (True, False))
    assert dense == 0 < sparse


def test_a_weighed_sqe_gives_no_reason_to_paint_edges(photo):
    weighed = Objective(shipped_with(sqe="weighed"), LossWeights(), None)
    terms = weighed(stepped_batch(photo, True))[1]
    terms["depth"].backward()
    network = weighed.network
    assert "score" not in terms and network.score_power.grad.any()
    assert not any(p.grad.any() for p in network.edge_head.parameters())


@pytest.mark.parametrize(("power", "same_as"), [(0.0, False), (1.0, True)])
@torch.no_grad()
def test_a_weighed_sqe_spans_none_and_the_papers(photo, power, same_as):
    weighed, rgb = shipped_with(sqe="weighed"), stepped_batch(photo, True).rgb
    weighed.score_power[:] = power
    expected = shipped_with(sqe=same_as)(rgb).depth
    torch.testing.assert_close(weighed(rgb).depth, expected, rtol=1e-4, atol=0)


def test_the_shipped_edges_carry_no_pattern(frame):
    edges = frame.prediction.edges
    # The mean over all patches of each cell's place within one.
    tile = edges.reshape(-1, 7, edges.shape[1] // 7, 7).mean((0, 2))
    assert np.ptp(tile) < 0.1
