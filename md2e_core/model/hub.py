"""The DINOv2 encoders' pretrained weights, fetched once and checked by hash."""

import logging
import os
from pathlib import Path

from md2e_core.errors import ModelError
from md2e_core.model.spec import Architecture
from md2e_core.system.files import sha256

# Each encoder's revision on the hub, and its file's hash.
REVISIONS = {
    "small": "c04b5193082a8d5b0c4856c7937384a48136c5de",
    "base": "3b06466a5548c52b8b98822e1390987695fcbf82",
    "large": "f3c408e77602bb412aa65fb03dfa0d5f95cb3832",
}
SHA256 = {
    "small": "dca70548ecd7b03ffba6172c4db403014511b5ee6073f9fca72ba9e6e602a25d",
    "base": "c24ecfb4a1d8ca79193f6b9efcffc461872a09ddac43a0931357e4802931a006",
    "large": "c893d72294d4c327e631ff92f428dbc14c4f93cb5581b6c5f9d89bb5d17def27",
}
MEGABYTES = {"small": 88, "base": 346, "large": 1218}


def encoder_file(architecture: Architecture) -> Path:
    """The encoder's safetensors file. The network is used only if it is not cached yet."""
    from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

    repository, name = f"timm/{architecture.encoder_name}.lvd142m", "model.safetensors"
    revision = REVISIONS[architecture.encoder]
    # A copy of any revision will do, since its hash is checked.
    cached = (try_to_load_from_cache(repository, name, revision=r) for r in (revision, "main"))
    path = next((each for each in cached if isinstance(each, str)), None)
    if path is None:
        size = MEGABYTES[architecture.encoder]  # The progress bar shows only on a terminal.
        logging.getLogger("md2e").info("downloading the encoder %s (%d MB), once", repository, size)
        # hf_xet reads the variable. The client has read it already, perhaps when timm imported it.
        os.environ["HF_HUB_DISABLE_TELEMETRY"], constants.HF_HUB_DISABLE_TELEMETRY = "1", True
        # Its HTTP library overflows on a wait of over 24 days, which some set to mean for ever.
        constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 3600)
        logging.getLogger("huggingface_hub").setLevel(logging.ERROR)  # It logs every retry.
        try:
            path = hf_hub_download(repository, name, revision=revision, user_agent="md2e_ros")
        except Exception as error:  # The hub's client raises its HTTP library's errors too.
            raise ModelError(
                f"the encoder {repository} could not be downloaded ({type(error).__name__}): run "
                "`md2e prepare` once with a network and the same --model, or use a model folder "
                "made by `md2e export`"
            ) from error
    if sha256(Path(path)) != SHA256[architecture.encoder]:
        raise ModelError(
            f"the cached encoder is damaged: delete {Path(path).parents[2]} and run `md2e prepare`"
        )
    return Path(path)
