"""index.csv, as programs write it and as spreadsheets save it."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from md2e_core.camera import Camera
from md2e_core.data.readers.index import read_index
from md2e_core.data.readers.source import Source
from md2e_core.errors import InputError
from md2e_core.picture.files import write_picture

INDEX = """\
image,depth,depth_scale,source,scene,fx,fy,cx,cy,dense,sky_value
a/rgb.png,a/z.png,1000,lab,Küche,30.5,31,15.5,11.25,1,65535
a/rgb.png,a/z.png,256,lab,007,,,,,0,
"""


def cells(change, separator=","):
    return "".join(separator.join(map(change, row.split(","))) + "\n" for row in INDEX.splitlines())


def listed(folder, text, encoding="utf-8"):
    (folder / "index.csv").write_bytes(text.encode(encoding))
    return list(read_index(folder, Source()))


SAME = {
    "plain": INDEX,
    "byte-order mark and CRLF": "\ufeff" + INDEX.replace("\n", "\r\n"),
    "CR": INDEX.replace("\n", "\r"),
    "semicolons": INDEX.replace(",", ";"),
    "tabs": INDEX.replace(",", "\t"),
    "separator line": "sep=;\n" + INDEX.replace(",", ";"),
    "quoted": cells('"{}"'.format),
    "quoted with semicolons": cells('"{}"'.format, ";"),
    "padded": cells(" {} ".format),
    "title rows": "Frames of May,,\n\n" + INDEX,
    "empty rows": INDEX.replace("\n", "\n,,,\n\n"),
    "empty columns": INDEX.replace("\n", ",,\n"),
    "short row": INDEX.replace(",,,,,0,", ""),
    "capitals": INDEX.replace("image,depth,depth_scale", "Image,DEPTH,Depth Scale"),
    "booleans": INDEX.replace(",1,", ",TRUE,").replace(",0,", ",FALSE,"),
    "number formats": INDEX.replace("1000", "1.00E+03").replace("256", "256.00"),
    "backslashes": INDEX.replace("/", "\\"),
    "separate accents": INDEX.replace("ü", "u\u0308"),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_reads_the_same(tmp_path, text):
    first, second = pickle.loads(pickle.dumps(listed(tmp_path, text)))
    assert [(s.name, s.source, s.scene, s.dense) for s in (first, second)] == [
        ("a/rgb.png", "lab", "Küche", True),
        ("a/rgb.png", "lab", "007", False),
    ]
    # Written only now: listing needs no pixels.
    (tmp_path / "a").mkdir()
    write_picture(tmp_path / "a/rgb.png", np.zeros((24, 32, 3), np.uint8))
    write_picture(tmp_path / "a/z.png", np.tile(np.array([0, 640, 65535, 1], np.uint16), (12, 4)))
    assert first.load().camera == Camera(32, 24, 30.5, 31, 15.5, 11.25)
    assert second.load().camera is None
    assert_allclose(first.load().depth[0, :3], [np.nan, 0.64, np.inf], rtol=1e-6)
    assert_allclose(second.load().depth[0, :3], [np.nan, 2.5, 255.996094], rtol=1e-6)


REFUSED = {
    "line 2: fx is '30,5': write a number with a decimal point": cells(
        lambda cell: cell.replace(".5", ",5"), ";"
    ),
    "line 2: depth_scale is '1,000'": INDEX.replace("1000", '"1,000"'),
    "line 2: depth_scale '1.000' is ambiguous: write 1000 or 1.0000": INDEX.replace(
        "1000", "1.000"
    ),
    "line 2: sky_value '65.535' is ambiguous": INDEX.replace("65535", "65.535"),
    "line 3: depth_scale is '0': it must be a positive": INDEX.replace("256", "0"),
    "line 3: depth_scale is ''": INDEX.replace("256", ""),
    "line 2: fx is '#DIV/0!'": INDEX.replace("30.5", "#DIV/0!"),
    "line 2: fx is 'NaN'": INDEX.replace("30.5", "NaN"),
    "line 2: fy is ''": INDEX.replace(",31,", ",,"),
    "line 2: dense is 'WAHR'": INDEX.replace(",1,", ",WAHR,"),
    "line 2: more cells than columns": INDEX.replace("Küche", "Küche, oben"),
    "line 2: check its quotation marks": INDEX.replace("Küche", '"Küche'),
    "line 3: source 'lab' is spelt 'Lab' further up": INDEX.replace("lab", "Lab", 1),
    "line 4: the image or depth cell is empty": INDEX + "Total,,1256\n",
    "more than one column named fx": INDEX.replace("fy", "fx"),
    "no header row with the columns image, depth, depth_scale": INDEX.replace("_scale", "_units"),
    "no header row": "",
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusal_names_the_cause(tmp_path, message):
    with pytest.raises(InputError) as refusal:
        listed(tmp_path, REFUSED[message])
    assert message in str(refusal.value)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_refused(tmp_path, encoding):
    with pytest.raises(InputError, match="save it as CSV UTF-8"):
        listed(tmp_path, INDEX, encoding)


def test_folder_without_an_index(tmp_path):
    with pytest.raises(InputError, match=r"index\.csv cannot be read"):
        list(read_index(tmp_path, Source()))
