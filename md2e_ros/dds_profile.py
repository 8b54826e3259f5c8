"""Fast DDS settings under which whole images get through, for users who have made none.

Its default buffers are smaller than one VGA picture, so most best-effort images are lost and
reliable ones are sent several times. A sender's shared memory is its own to size, so ours is large,
and we have cameras send to a socket, whose buffer is ours to size.
"""

import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

FILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")  # 2.x, 3.x.
OWN_VARIABLES = (
    *FILE_VARIABLES,
    "FASTDDS_BUILTIN_TRANSPORTS",
    "ROS_DISCOVERY_SERVER",
    "ROS2_EASY_MODE",
)
OWN_FILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")
SOCKET_LIMIT, SHARED_MEMORY = Path("/proc/sys/net/core/rmem_max"), Path("/dev/shm")
LARGEST, SMALLEST = 64 << 20, 1 << 20  # Bytes of a buffer. A smaller one holds no VGA picture.

PROFILE = """<?xml version="1.0" encoding="UTF-8"?>
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>udp</transport_id><type>UDPv4</type>
      <receiveBufferSize>{socket}</receiveBufferSize>{interfaces}
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>shm</transport_id><type>SHM</type><segment_size>{segment}</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="md2e" is_default_profile="true">
    <rtps>
      {inputs}
      <userTransports><transport_id>udp</transport_id><transport_id>shm</transport_id></userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
"""
LOOPBACK_ONLY = "<interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>"
UDP_ONLY = "<defaultUnicastLocatorList><locator><udpv4/></locator></defaultUnicastLocatorList>"


def profile(socket_limit: int, free_memory: int) -> str:
    """For a kernel that allows so many bytes a socket, and has so much shared memory free."""
    return PROFILE.format(
        socket=min(socket_limit, LARGEST),
        segment=max(min(free_memory // 4, LARGEST), SMALLEST // 2),  # Docker grants 64 MB in all.
        # Humble adds its loopback transport to ours, and so would not hold ours back.
        interfaces=LOOPBACK_ONLY if os.environ.get("ROS_LOCALHOST_ONLY") == "1" else "",
        # A small socket does no better than shared memory, which a camera can enlarge.
        inputs=UDP_ONLY if socket_limit >= SMALLEST else "",
    )


@contextmanager
def large_images() -> Iterator[None]:
    """Make the process's first node inside this. Other middleware takes no notice."""
    own = any(map(os.environ.get, OWN_VARIABLES)) or any(Path(f).exists() for f in OWN_FILES)
    if own or not os.access(SHARED_MEMORY, os.W_OK):
        yield
        return
    # Older kernels hide the limit from a container.
    limit = int(SOCKET_LIMIT.read_text()) if SOCKET_LIMIT.exists() else 0
    if limit < SMALLEST:
        logging.getLogger("md2e").info(
            "a best-effort camera will lose large pictures, as net.core.rmem_max is small: "
            "`sudo sysctl -w net.core.rmem_max=%d` mends that",
            LARGEST,
        )
    with NamedTemporaryFile("w", dir=SHARED_MEMORY) as file:  # A robot's disk may be read-only.
        print(profile(limit, shutil.disk_usage(SHARED_MEMORY).free), file=file, flush=True)
        os.environ.update(dict.fromkeys(FILE_VARIABLES, file.name))
        try:
            yield
        finally:
            for name in FILE_VARIABLES:
                del os.environ[name]
