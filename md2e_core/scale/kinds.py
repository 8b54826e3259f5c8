"""Every kind of evidence about scale. A new kind is one file, and one row here."""

from collections.abc import Callable

from md2e_core.scale.anchors import anchor_evidence
from md2e_core.scale.approach import Approach
from md2e_core.scale.evidence import Kind
from md2e_core.scale.floor import floor_evidence
from md2e_core.scale.focal_length import focal_length_evidence
from md2e_core.scale.last_frame import last_frame_evidence
from md2e_core.scale.mount import mount_evidence
from md2e_core.scale.network import network_evidence
from md2e_core.scale.odometry import Odometry

KINDS: dict[str, Callable[[], Kind]] = {
    "network": lambda: network_evidence,
    "focal length": lambda: focal_length_evidence,
    "last frame": lambda: last_frame_evidence,
    "camera height": lambda: floor_evidence,
    "mount": lambda: mount_evidence,
    "approach": Approach,  # It asks what became of the mount.
    "odometry": Odometry,
    "ranges and landmarks": lambda: anchor_evidence,
}
