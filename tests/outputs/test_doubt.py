import numpy as np
import pytest
from known_scenes import frame_of, room

from md2e_core.outputs.masking import Masking


@pytest.mark.parametrize(
    ("scale_error", "min_confidence", "masked"),
    [(0.4, 0.5, True), (0.4, 0.3, False), (0.2, 0.5, False), (0.2, 0.9, True)],
)
def test_a_picture_that_doubt_empties_says_so(scale_error, min_confidence, masked):
    masking = Masking(min_confidence=min_confidence)
    frame = frame_of(room(), scale_error=scale_error).with_doubt_noted(masking)
    assert np.isnan(frame.masked_depth(masking)).all() == masked
    assert [note.kind for note in frame.notes] == ["doubt"] * masked
