"""What is particular to each format: missing values, objects, cells, open files and tensors."""

import struct
import subprocess
import sys

import h5py
import netCDF4
import numpy as np
import pytest
import torch
from data_file_cases import DT, LENGTH, assert_holds, read, save_hdf5, save_matlab_73, waves
from scipy.io import savemat

from closure.data import readers
from closure.errors import SetupError

U, T, X = waves()


@pytest.mark.parametrize("mark", ["_FillValue", "missing_value", None])
def test_marked_values_of_hdf5_are_missing(mark, tmp_path):
    u = U.astype("f4")
    u[3, 11, 7] = -9999.9
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update({"t": T, "x": X})
        file.create_dataset("u", data=u, fillvalue=None if mark else -9999.9).attrs.update(
            {mark: -9999.9} if mark else {}
        )
    with pytest.raises(SetupError, match="missing value in trajectory 3, snapshot 11"):
        read(tmp_path / "a.h5")
    assert_holds(read(tmp_path / "a.h5", times=[0, 11])[1], u[:, :11])


@pytest.mark.parametrize(
    ("chunks", "message"), [((1, 1, 40), "missing value"), ((2, 4, 8), "missing value"), (None, "0 from snapshot 10")]
)
def test_what_was_never_written_is_not_read_as_zeros(chunks, message, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update({"t": T, "x": X})
        file.create_dataset("u", U.shape, "f8", chunks=chunks, compression=chunks and "gzip")[:, :10] = U[:, :10]
    with pytest.raises(SetupError, match=message):
        read(tmp_path / "a.h5")
    with pytest.raises(SetupError, match="snapshot 10"):
        read(tmp_path / "a.h5", times=[0, 11])
    assert_holds(read(tmp_path / "a.h5", times=[0, 10])[1], U[:, :10])


def test_a_field_that_starts_at_zero_is_read(tmp_path):
    u = U * np.arange(13)[:, None]
    save_hdf5(tmp_path / "a.h5", {"u": u, "t": T, "x": X})
    assert_holds(read(tmp_path / "a.h5")[1], u)


@pytest.mark.parametrize("marks", [["_NCProperties"], ["_NCProperties", "_Netcdf4Dimid", "_Netcdf4Coordinates"]])
def test_packed_netcdf_4_without_its_signature(marks, tmp_path):
    u = waves(1, 40, 40)[0]
    with netCDF4.Dataset(tmp_path / "old.data", "w") as file:
        packed = file.createVariable("u", "i2", [file.createDimension(name, 40) for name in ("x", "time")])
        packed.scale_factor, packed.add_offset = 1e-4, 0.5
        packed[:, :39] = u[0, :39].T
    with h5py.File(tmp_path / "old.data", "r+") as file:
        for item in (file, *file.values()):
            for mark in set(marks) & set(item.attrs):
                del item.attrs[mark]
    assert_holds(read(tmp_path / "old.data", times=[0, 39])[1], u[:, :39], 1e-4)
    with pytest.raises(SetupError, match="missing value in trajectory 0, snapshot 39"):
        read(tmp_path / "old.data")


def test_packed_hdf5_with_dimension_scales(tmp_path):
    u, t, x = waves(1, 40, 40)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update({"u": np.round((u[0].T - 0.5) * 1e4).astype("i2"), "time": t, "lon": x})
        file["u"].attrs.update(scale_factor=[1e-4], add_offset=[0.5])
        for axis, name in zip(file["u"].dims, ("lon", "time"), strict=True):
            axis.attach_scale(file[name])
    file, data = read(tmp_path / "a.h5")
    assert_holds(data, u, 1e-4)
    assert (file.dt, file.domain_extent) == (DT, (LENGTH,))


def matlab_object(name, kind):
    """A variable of a version 5 file as MATLAB writes a string, table or datetime, which SciPy cannot write."""

    def element(code, data):
        return struct.pack("<II", code, len(data)) + data + bytes(-len(data) % 8)

    def matrix(number, *parts):
        return element(14, element(6, struct.pack("<II", number, 0)) + b"".join(parts))

    handle = element(6, struct.pack("<6I", 0xDD000000, 2, 1, 1, 1, 1))
    handle = matrix(13, element(5, struct.pack("<ii", 6, 1)), element(1, b""), handle)
    return matrix(17, *(element(1, text.encode()) for text in (name, "MCOS", kind)), handle)


def save_with_objects(path, arrays, **objects):
    savemat(path, arrays)
    whole = path.read_bytes()
    path.write_bytes(whole[:128] + b"".join(matlab_object(*item) for item in objects.items()) + whole[128:])


def test_matlab_objects_are_listed_and_the_rest_is_read(tmp_path):
    path = tmp_path / "a.mat"
    save_with_objects(path, {"u": U, "t": T, "x": X, "mask": U[0] > 0}, title="string", runs="table")
    file, data = read(path)
    assert_holds(data, U)
    left_out = dict(readers.describe_contents(path, file.contents))["Left out"]
    assert left_out == "title (a MATLAB string), runs (a MATLAB table)"


def test_times_that_cannot_be_read_are_not_ignored(tmp_path):
    save_with_objects(tmp_path / "a.mat", {"u": U, "x": X}, t="datetime")
    np.savez(tmp_path / "a.npz", u=U, x=X, t=T.astype(str))
    for name, what in (("a.mat", "a MATLAB datetime"), ("a.npz", "text")):
        with pytest.raises(SetupError, match=rf"times t are {what}.*data\.t=false"):
            read(tmp_path / name)
        assert_holds(read(tmp_path / name, t=False)[1], U)


def cell(*entries):
    array = np.empty(len(entries), object)
    for index, entry in enumerate(entries):
        array[index] = entry
    return array


@pytest.mark.parametrize(
    ("arrays", "expected"),
    [
        ({"u": cell(U[0]), "t": T, "x": X}, U[:1]),
        ({"u": cell(*U), "t": cell(*[T] * 5), "x": X}, U),
        ({"runs": np.array([(u, T, X) for u in U], [(name, object) for name in "utx"])}, U),
        ({"u": U, "t": T, "x": X, "history": cell(U[0], U[1])}, U),
    ],
)
def test_matlab_cells_and_struct_arrays(arrays, expected, tmp_path):
    savemat(tmp_path / "a.mat", arrays)
    file, data = read(tmp_path / "a.mat")
    assert_holds(data, expected)
    assert (file.dt, file.domain_extent) == (DT, (LENGTH,))


def test_cells_and_objects_of_matlab_73(tmp_path):
    path = tmp_path / "a.mat"
    save_matlab_73(path, {"t": T, "x": X, "title": np.ones((1, 6), "u4")} | {f"#refs#/{i}": U[i] for i in range(5)})
    with h5py.File(path, "r+") as file:
        file["u"] = np.array([[file[f"#refs#/{i}"].ref] for i in range(5)], h5py.ref_dtype)
        file["u"].attrs["MATLAB_class"] = np.bytes_("cell")
        file["title"].attrs.update(MATLAB_class=np.bytes_("string"), MATLAB_object_decode=3)
    file, data = read(path)
    assert_holds(data, U)
    assert file.contents.left_out == {"title": "a MATLAB string"}


def test_hdf5_that_this_process_is_writing_is_read_and_stays_open(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update({"t": T, "x": X})
        dataset = file.create_dataset("u", data=U, chunks=True)
        assert_holds(read(tmp_path / "a.h5")[1], U)
        before = readers.digest(tmp_path / "a.h5")
        dataset[...] = 2 * U
        assert_holds(read(tmp_path / "a.h5")[1], 2 * U)
        assert readers.digest(tmp_path / "a.h5") != before


WRITER = """
import h5py, numpy
files = [h5py.File("new.h5", "w"), h5py.File("flushed.h5", "w"), h5py.File("swmr.h5", "w", libver="latest")]
for file in files:
    file.update(numpy.load("a.npz"))
files[1].flush()
files[2].swmr_mode = True
input("ready\\n")
"""


def test_hdf5_that_another_process_is_writing(tmp_path):
    np.savez(tmp_path / "a.npz", u=U, t=T, x=X)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", WRITER], cwd=tmp_path, **pipes) as writer:
        assert writer.stdout.readline().strip() == b"ready"
        for name in ("flushed.h5", "swmr.h5"):
            assert_holds(read(tmp_path / name)[1], U)
        with pytest.raises(SetupError, match="still open for writing"):
            read(tmp_path / "new.h5")


def test_a_git_lfs_pointer_is_named(tmp_path):
    (tmp_path / "a.mat").write_text(f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n")
    with pytest.raises(SetupError, match="git lfs pull"):
        read(tmp_path / "a.mat")


def test_tensors_alone_in_lists_and_in_dicts(tmp_path):
    u, path = torch.from_numpy(U), tmp_path / "a.pt"
    for saved in (u.clone().requires_grad_(), list(u), {"data": {"u": u, "t": T.tolist(), "dx": 0.15, "name": "a"}}):
        torch.save(saved, path)
        file, data = read(path)
        assert_holds(data, U)
    assert (file.dt, file.domain_extent) == (DT, (LENGTH,))
    torch.save(u.bfloat16(), path)
    assert_holds(read(path)[1], u.bfloat16().double().numpy())


def test_a_damaged_tensor_is_refused(tmp_path):
    torch.save(torch.from_numpy(U), tmp_path / "a.pt")
    whole = (tmp_path / "a.pt").read_bytes()
    (tmp_path / "a.pt").write_bytes(whole[:9000] + bytes(8) + whole[9008:])
    with pytest.raises(SetupError, match="damaged"):
        read(tmp_path / "a.pt")
