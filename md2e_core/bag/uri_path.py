"""rosbags formats a path into an SQLite URI as it is, where `#`, `?` and `%` mean other things."""

import os
from pathlib import PosixPath
from urllib.parse import quote


class UriPath(PosixPath):
    """A path that is quoted in an f-string, as are those made from it."""

    def __format__(self, _: str) -> str:
        return quote(os.fsencode(self))
