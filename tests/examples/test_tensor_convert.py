import io
import struct

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

AXES = {"nhwc": (0, 2, 3, 1), "nchw": (0, 3, 1, 2)}


def random_bits(*shape):
    return np.random.default_rng(5).integers(0, 1 << 16, shape, np.uint16).view(np.float16)


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def with_header(text, data=b""):
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(text)) + text.encode() + data


def declaring(shape, data=b""):
    return with_header(f"{{'descr': '<f2', 'fortran_order': False, 'shape': {shape}}}", data)


def assert_identical(found, expected):
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    assert found.flags.c_contiguous
    np.testing.assert_array_equal(found.view(np.uint16), expected.view(np.uint16))


@pytest.fixture
def convert(run_example, tmp_path):
    def run(source, to, *options, out="out.npy"):
        (tmp_path / "in.npy").write_bytes(source if isinstance(source, bytes) else npy(source))
        run_example("tensor_convert", "in.npy", out, "--to", to, *options)
        return np.load(tmp_path / out)

    return run


@pytest.mark.parametrize("to", AXES)
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "shape",
    [(2, 3, 19, 31), (3, 67, 5, 33), (2, 40, 9, 3), (1, 1, 1, 1), (5, 1, 700, 1), (2, 0, 3, 4)],
    ids=str,
)
def test_layouts(convert, shape, order, to):
    array = np.asarray(random_bits(*shape), order=order)
    assert_identical(convert(array, to), array.transpose(AXES[to]))


def test_every_bit_pattern_survives(convert):
    array = np.arange(1 << 16, dtype=np.uint16).view(np.float16).reshape(2, 32, 32, 32)
    assert_identical(convert(array, "nhwc"), array.transpose(AXES["nhwc"]))


@pytest.mark.parametrize("height", [2, 1], ids=["z", "y"])
def test_more_images_than_a_grid_has_blocks(convert, height):
    array = random_bits(66000, 2, height, 2)
    found = convert(array, "nhwc", "--slice", "..., ::-1")
    assert_identical(found, array[..., ::-1].transpose(AXES["nhwc"]))


@pytest.mark.parametrize(
    ("version", "dtype"), [((1, 0), ">f2"), ((2, 0), "<u2"), ((3, 0), "<f2"), ((3, 0), ">i2")]
)
def test_versions_and_dtypes(convert, version, dtype):
    array = random_bits(2, 3, 4, 5).view(dtype)
    assert_identical(convert(npy(array, version), "nchw"), array.transpose(AXES["nchw"]))


def test_a_header_from_another_writer(convert):
    array = random_bits(1, 2, 3, 4)
    header = '{ "shape" : (1L,2L, 3L,4L,), "descr":"<f2",\n "fortran_order":False}'
    found = convert(with_header(header, array.tobytes()), "nhwc")
    assert_identical(found, array.transpose(AXES["nhwc"]))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    ("text", "index"),
    [
        (":, 1:6, ::2, ::3", np.s_[:, 1:6, ::2, ::3]),
        ("::-1,-2::-3,-99:99,30:2:-1", np.s_[::-1, -2::-3, -99:99, 30:2:-1]),
        ("-1, ..., :3", np.s_[-1:, ..., :3]),
        (":, 5:2", np.s_[:, 5:2]),
        ("::-9223372036854775808", np.s_[-1:]),
    ],
)
def test_slices(convert, text, index, order):
    array = np.asarray(random_bits(3, 7, 11, 37), order=order)
    assert_identical(convert(array, "nhwc", "--slice", text), array[index].transpose(AXES["nhwc"]))


@pytest.mark.parametrize(
    ("strides", "offset"),
    [((900, 1, 70, 8), 3), ((0, 5, 0, 1), 0), ((1, 1, 1, 1), 0), ((-500, 100, -9, 1), 536)],
    ids=["pitched", "broadcast", "overlapping", "backwards"],
)
def test_any_strides(convert, strides, offset):
    buffer = random_bits(1300)
    view = as_strided(buffer[offset:], (2, 3, 5, 7), [2 * stride for stride in strides])
    options = ["--shape", "2,3,5,7", "--strides", ",".join(map(str, strides)), "--offset", offset]
    assert_identical(convert(buffer, "nhwc", *options), view.transpose(AXES["nhwc"]))


@pytest.mark.parametrize("to", AXES)
def test_padded_channels(convert, to):
    array = random_bits(2, 5, 9, 11)
    padded = np.pad(array, [(0, 0), (0, 3), (0, 0), (0, 0)])
    expected = padded if to == "nchw" else padded.transpose(AXES[to])
    assert_identical(convert(array, to, "--from", "nchw", "--pad-channels", 4), expected)


def test_the_output_may_be_the_input(convert, tmp_path):
    array = random_bits(2, 3, 40, 50)
    assert_identical(convert(array, "nhwc", out="in.npy"), array.transpose(AXES["nhwc"]))
    assert [path.name for path in tmp_path.iterdir()] == ["in.npy"]


def test_the_output_may_be_a_pipe(run_example, tmp_path):
    array = random_bits(2, 3, 4, 5)
    np.save(tmp_path / "in.npy", array)
    piped = ["sh", "-c", '"$@" | cat >out.npy', "sh"]
    run_example("tensor_convert", "in.npy", "/dev/stdout", "--to", "nhwc", launcher=piped)
    assert_identical(np.load(tmp_path / "out.npy"), array.transpose(AXES["nhwc"]))


GOOD = npy(random_bits(2, 3, 4, 5))
FLAT = "--to nhwc --shape 2,3,4,5 --strides"
REFUSED = [
    (b"", "--to nhwc", "in.npy: not a .npy file"),
    (b"PK\3\4", "--to nhwc", "in.npy: a zip archive"),
    (b"\x93NUMPY\4\0", "--to nhwc", "version 4.0 is not supported"),
    (b"\x93NUMPY\2\0\xff\xff\xff\xff", "--to nhwc", "header is over 65536 bytes"),
    (GOOD[:40], "--to nhwc", "cut short"),
    (GOOD[:-1], "--to nhwc", "takes 240 bytes of data, but the file has 239"),
    (GOOD + b"\0", "--to nhwc", "but the file has 241"),
    (GOOD.replace(b"False", b"Maybe"), "--to nhwc", "no valid 'fortran_order'"),
    (declaring((1, -2, 3, 4)), "--to nhwc", "no valid 'shape'"),
    (declaring((1 << 32, 1 << 32, 1, 1)), "--to nhwc", "over the limit"),
    (declaring((1 << 17, 1 << 17, 1, 1)), "--to nhwc", "but the file has 0"),
    (npy(random_bits(3, 4, 5)), "--to nhwc", "(3, 4, 5) does not have 4 axes"),
    (npy(np.zeros((1, 1, 1, 1), "f4")), "--to nhwc", "dtype '<f4' is not float16"),
    (npy(np.zeros((1, 1, 1, 1), "u1,u1")), "--to nhwc", "structured"),
    (GOOD, "", "give --to"),
    (GOOD, "--to chwn", "--to takes nhwc or nchw"),
    (GOOD, "--to nhwc --slice ::0", "step of 0"),
    (GOOD, "--to nhwc --slice 2", "index 2 is outside an axis of 2"),
    (GOOD, "--to nhwc --slice :,:,:,:,:", "more than 4 axes"),
    (GOOD, "--to nhwc --slice 1:x", "'x' is not a 64-bit integer"),
    (GOOD, "--to nhwc --offset 1", "needs --shape and --strides"),
    (GOOD, f"{FLAT} 60,20,5,1 --offset 1", "outside its 120 elements"),
    (GOOD, f"{FLAT} 60,20,5,-1 --offset 3", "outside its 120 elements"),
    (GOOD, "--to nhwc --shape 9999,9999,9999,1 --strides 0,0,0,0", "over the limit"),
]


@pytest.mark.parametrize(("contents", "options", "message"), REFUSED, ids=[r[2] for r in REFUSED])
def test_a_refusal_keeps_the_old_output(run_example, tmp_path, contents, options, message):
    (tmp_path / "in.npy").write_bytes(contents)
    (tmp_path / "out.npy").write_text("old")
    result = run_example("tensor_convert", "in.npy", "out.npy", *options.split(), status=1)
    assert message in result.stderr
    assert (tmp_path / "out.npy").read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 2
