"""What was ignored, doubted or refused in a frame."""


class Note(str):
    """A sentence for the user. Its `kind` stays the same while the numbers in it change."""

    kind: str

    def __new__(cls, kind: str, text: str) -> "Note":
        note = super().__new__(cls, text)
        note.kind = kind
        return note

    def __getnewargs__(self) -> tuple[str, str]:  # type: ignore[override]
        return self.kind, str(self)
