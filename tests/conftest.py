import os

import pytest
from hypothesis import settings
from skimage.data import stereo_motorcycle

from md2e_core import DepthEstimator
from md2e_core.picture.resize import resize_image

os.environ.update(
    ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST",
    ROS_LOCALHOST_ONLY="1",
    ROS_DOMAIN_ID=str(20 + os.getpid() % 70),
    HF_HUB_OFFLINE="1",
)
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    os.environ["MD2E_CACHE"] = str(folder := tmp_path_factory.mktemp("cache"))
    return folder


@pytest.fixture(scope="session")
def photo():
    """A real photograph, at VGA."""
    return resize_image(stereo_motorcycle()[0][:, 37:704], (480, 640))


@pytest.fixture(scope="session")
def estimator(cache, photo):
    estimator = DepthEstimator()
    estimator(photo)
    return estimator


@pytest.fixture(scope="session")
def frame(estimator, photo):
    return estimator(photo)


@pytest.fixture(scope="session")
def rendered(tmp_path_factory):
    """A folder of twelve rendered frames, in the index.csv form."""
    from md2e_core.cli import main

    pytest.importorskip("embreex")
    folder = tmp_path_factory.mktemp("rendered") / "frames"
    assert (
        main(["render", "-o", str(folder), "--frames", "12", "--seed", "77", "--size", "320x240"])
        == 0
    )
    return folder
