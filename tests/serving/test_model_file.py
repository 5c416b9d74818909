"""What a model file holds, and how a bad one is refused."""

import io
import json
import pickle
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest
from problems import assert_same_model, traced_peak

import fastact as fa

VERSION_1_FILE = Path(__file__).with_name("version_1.model")
VERSION_1_MODEL = fa.Model(
    np.array([[0.1, -2.5, 3.0], [1e-300, 0.0, -0.0], [7.0, 1 / 3, -1.0]]),
    classes=np.array(["cat", "naïve", "猫"], object),
    feature_names=("height", "größe"),
)
ODD_TEXT = ["", "\0", " a\n", '"\\', "a", "a\0", "a\0b", "é" * 70_000, "😀"]
SURROGATES = ["\ud83d", "\ud83d\ude00", "😀"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


def round_trip(model, path):
    model.save(path)
    loaded = fa.load(path)
    assert_same_model(loaded, model)
    return loaded


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def metadata(**changes):
    fields = {"unit": "softmax", "feature_names": None, "classes": None, **changes}
    return npy(np.frombuffer(json.dumps(fields).encode(), np.uint8))


def rewrite(path, compression=zipfile.ZIP_STORED, **members):
    """Write the version 1 file with members replaced, or dropped, under valid checksums."""
    with zipfile.ZipFile(VERSION_1_FILE) as source:
        contents = {Path(name).stem: source.read(name) for name in source.namelist()} | members
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in contents.items():
            if content is not None:
                archive.writestr(f"{name}.npy", content)


def test_the_version_1_file_opens():
    assert_same_model(fa.load(VERSION_1_FILE), VERSION_1_MODEL)


def test_numpy_opens_the_documented_layout(path):
    fa.Model(np.eye(2), classes=[3, 8], feature_names=["x"]).save(path)
    with np.load(path, allow_pickle=False) as archive:
        assert archive.files == ["fastact_version", "metadata", "classes", "theta"]
        assert archive["fastact_version"] == 1
        assert archive["classes"].tolist() == [3, 8]
        assert archive["theta"].tolist() == [[1, 0], [0, 1]]
        fields = json.loads(archive["metadata"].tobytes())
    assert fields == {"unit": "softmax", "feature_names": ["x"], "classes": "array"}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("unit", "k"), [("softmax", 3), ("sigmoid", 1), ("sigmoid", 3), ("linear", 1), ("linear", 2)]
)
def test_theta_comes_back_bit_for_bit(path, unit, k, dtype):
    theta = np.random.default_rng(0).normal(size=(5, k)).astype(dtype).T
    theta[0, :3] = -0.0, np.finfo(dtype).smallest_subnormal, np.finfo(dtype).max
    assert round_trip(fa.Model(theta, unit=unit), path).report is None


@pytest.mark.parametrize(
    "classes",
    [
        np.array([False, True]),
        np.int8([-128, 127]),
        np.uint64([0, 2**64 - 1]),
        np.float32([1, 2**30]),
        np.array(["", "a\0b", "猫"]),
        np.array([b"", b"\0\xff"]),
        np.array(["1970-01-01", "2031-05-06"], "M8[ns]"),
        np.array([1, 2], "m8[h]"),
        np.array(ODD_TEXT, "T"),
        np.array(ODD_TEXT, object),
        np.array(SURROGATES, object),
        np.array([b"", b"\0", b"\xff\0"], object),
        np.array([False, True], object),
        np.array([-(10**30), 0.1, True, 2, 3.0], object),
        np.arange(100_000).astype(object),
    ],
    ids=lambda classes: str(classes.dtype),
)
def test_labels_keep_their_type(path, classes):
    model = fa.Model(np.zeros((len(classes), 2)), classes=classes)
    loaded = round_trip(model, path).classes
    assert [(type(label), label) for label in loaded] == [(type(label), label) for label in classes]


@pytest.mark.parametrize("scalar", [np.int32, np.float32, np.bool_, np.str_])
def test_numpy_scalars_in_an_object_array(path, scalar):
    round_trip(fa.Model(np.eye(2), classes=np.array([scalar(0), scalar(1)], object)), path)


def test_any_column_name_survives(path):
    names = (*ODD_TEXT, *SURROGATES[:2])
    model = fa.Model(np.zeros((2, len(names) + 1)), feature_names=names)
    assert round_trip(model, path).feature_names == names


def test_a_label_that_needs_pickling_is_refused_by_name(path):
    model = fa.Model(np.eye(2), classes=np.array([1, Decimal("2.5")], object))
    with pytest.raises(TypeError, match=r"Decimal\('2.5'\)"):
        model.save(path)
    assert not list(path.parent.iterdir())


def test_every_truncation_is_called_truncated(path):
    whole = VERSION_1_FILE.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="is truncated"):
            fa.load(path)


def load_or_error(path, whole, position, mask):
    flipped = bytearray(whole)
    flipped[position] ^= mask
    path.write_bytes(flipped)
    try:
        return fa.load(path)
    except ValueError as error:
        return error


@pytest.mark.parametrize("mask", [0x01, 0x08, 0x80, 0xFF])
def test_every_flipped_byte_is_called_damaged_or_changes_nothing(path, mask):
    whole = VERSION_1_FILE.read_bytes()
    for position in range(len(whole)):
        outcome = load_or_error(path, whole, position, mask)
        if isinstance(outcome, ValueError):
            assert "is damaged" in str(outcome), position
        else:
            assert_same_model(outcome, VERSION_1_MODEL)


def test_damage_to_an_array_larger_than_a_read_buffer(path):
    fa.Model(np.ones((2, 20_000))).save(path)
    whole = path.read_bytes()
    start = whole.rindex(b"\x93NUMPY")
    for position in [*range(start, start + 130), start + 160_000, start + 128 + 319_999]:
        assert "is damaged" in str(load_or_error(path, whole, position, 0x01)), position


@pytest.mark.parametrize(
    "write",
    [
        lambda file: file.write(b"x"),
        lambda file: file.write(b"height,weight\n" * 200),
        lambda file: pickle.dump(VERSION_1_MODEL, file),
        lambda file: np.save(file, np.eye(3)),
        lambda file: np.savez(file, theta=np.eye(3)),
        lambda file: np.savez(file),
    ],
)
def test_foreign_files(path, write):
    with path.open("wb") as file:
        write(file)
    with pytest.raises(ValueError, match="is a foreign file"):
        fa.load(path)


def test_a_newer_version_is_named_whatever_its_layout(path):
    rewrite(path, fastact_version=npy(np.int64(2)), theta=None, weights=b"?")
    with pytest.raises(ValueError, match="version 2 is newer"):
        fa.load(path)


@pytest.mark.parametrize(
    "changes",
    [
        {"fastact_version": npy(np.int64(0))},
        {"theta": None},
        {"extra": npy(1)},
        {"theta": npy(np.ones(3))},
        {"theta": npy(np.ones((3, 3), int))},
        {"theta": npy(np.ones((3, 3))) + b"\0"},
        {"classes": npy(np.array([{}, {}, {}]))},
        {"metadata": npy(np.frombuffer(b"[" * 100_000, np.uint8))},
        {"metadata": metadata(unit=3)},
        {"metadata": metadata(feature_names="ab")},
        {"metadata": metadata(feature_names=[1, 2])},
        {"metadata": metadata(classes={"dtype": "O", "labels": [["set", ""]] * 3})},
        {"compression": zipfile.ZIP_DEFLATED},
    ],
)
def test_malformed_members_under_valid_checksums(path, changes):
    rewrite(path, **changes)
    with pytest.raises(ValueError, match="is damaged"):
        fa.load(path)


@pytest.mark.parametrize(
    ("member", "descr", "shape", "fault"),
    [
        ("theta", "<f4", (2, 2**27 + 1), "too large.*limit"),
        ("theta", "<f8", (2**40, 2**40), "too large.*limit"),
        ("classes", "<i8", (100_001,), "too large.*limit"),
        ("classes", "<U100000000", (3,), "too large.*limit"),
        ("metadata", "|u1", (2**28 + 1,), "too large.*limit"),
        ("theta", "<f8", (2, 2**27), "is damaged"),
    ],
)
def test_declared_sizes_are_checked_before_allocating(path, member, descr, shape, fault):
    header = io.BytesIO()
    fields = {"descr": descr, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, fields)
    fa.load(VERSION_1_FILE)  # keeps first-use imports out of the measurement
    rewrite(path, **{member: header.getvalue()})

    def refuse():
        with pytest.raises(ValueError, match=fault):
            fa.load(path)

    assert traced_peak(refuse) < 2**19


def test_save_applies_the_limits_of_load(path, monkeypatch):
    from fastact import _archive

    monkeypatch.setitem(_archive._MEMBERS, "metadata", ("u", 1, 1000, 1000))
    with pytest.raises(ValueError, match="metadata is too large"):
        fa.Model(np.eye(2), feature_names=["x" * 1000]).save(path)
    assert not path.exists()


def test_a_missing_file_is_not_called_damaged(path):
    with pytest.raises(FileNotFoundError):
        fa.load(path)
