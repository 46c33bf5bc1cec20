"""One group or one file for each trajectory."""

import hashlib
import re

import h5py
import numpy as np
import pytest
from data_file_cases import DT, LENGTH, START, assert_holds, read, save_hdf5, waves

from closure.data import readers
from closure.data.readers import paths
from closure.errors import SetupError

U, T, X = waves(11)


def save_groups(path, names):
    runs = [{"data": u[..., None], "grid/t": T, "grid/x": X} for u in U]
    save_hdf5(path, {f"{name}/{key}": x for name, run in zip(names, runs, strict=False) for key, x in run.items()})
    return path


def save_files(folder, lengths=(13,) * 11):
    folder.mkdir(exist_ok=True)
    for index, length in enumerate(lengths):
        np.savez(folder / f"run{index}.npz", u=U[index, :length], t=T[:length] + index, x=X, start=U[index, 0])
    return folder


@pytest.mark.parametrize("name", ["{:04}", "run_{}", "v2/case{}b"])
def test_numbered_groups_are_trajectories(name, tmp_path):
    file, data = read(save_groups(tmp_path / "a.h5", map(name.format, range(11))))
    assert_holds(data, U)
    assert (file.dt, file.domain_extent) == (DT, (LENGTH,))


def test_groups_can_be_chosen(tmp_path):
    path = save_groups(tmp_path / "a.h5", ["0", "1", "2"])
    assert_holds(read(path, variable=["2/data", "0/data"], t="0/grid/t", x="0/grid/x")[1], U[[2, 0]])
    assert_holds(read(path, variable="1/data")[1], U[1:2])
    assert_holds(read(path, variable=["1/data", "2/data"])[1], U[1:3])
    path = save_groups(tmp_path / "a.h5", ["calm", "stormy"])
    with pytest.raises(SetupError, match=re.escape("put a *")):
        read(path)
    assert_holds(read(path, variable="*/data")[1], U[:2])


def test_numbered_fields_are_not_taken_for_trajectories(tmp_path):
    save_hdf5(tmp_path / "a.h5", {"u1": U[0], "u2": U[1], "t": T, "x": X})
    with pytest.raises(SetupError, match="Several variables"):
        read(tmp_path / "a.h5")
    assert_holds(read(tmp_path / "a.h5", variable=["u1", "u2"])[1], U[:2].swapaxes(0, 1)[None])
    assert_holds(read(tmp_path / "a.h5", variable="u*")[1], U[:2])


def test_steps_that_groups_state_must_agree(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for index, dt in enumerate([0.5, 0.5, 0.6]):
            file.create_dataset(f"{index}/u", data=U[index]).parent.attrs["dt"] = dt
    with pytest.raises(SetupError, match="differs between trajectories"):
        read(tmp_path / "a.h5")
    assert read(tmp_path / "a.h5", trajectories=[0, 2])[0].dt == 0.5


@pytest.mark.parametrize("kept", [0, paths.KEPT_IN_MEMORY])
def test_a_folder_or_a_glob_has_a_file_for_each_trajectory(kept, tmp_path, monkeypatch):
    monkeypatch.setattr(paths, "KEPT_IN_MEMORY", kept)
    folder = save_files(tmp_path / "runs [new]")
    for other in ("README.md", "._run0.npz"):
        (folder / other).touch()
    file, data = read(folder)
    assert_holds(data, U)
    assert (file.dt, file.domain_extent, data.start_times.tolist()) == (DT, (LENGTH,), list(START + np.arange(11)))
    assert "(11 files, NumPy .npz" in dict(readers.describe_contents(folder, file.contents))["File"]
    assert_holds(read(folder / "run1*.npz", axes=["time", "x"])[1], U[[1, 10]])


def test_unequal_lengths_are_cut_to_the_shortest_that_is_selected(tmp_path):
    file, data = read(save_files(tmp_path, [13, 11, 12, 6]))
    assert_holds(data, U[:4, :6])
    assert "6 snapshots of each trajectory, which have from 6 to 13" in dict(readers.describe_layout(file))["Time step"]
    assert_holds(read(tmp_path, trajectories=[0, 3])[1], U[:3, :11])


@pytest.mark.parametrize(
    ("odd", "message"),
    [
        ({"u": U[0], "x": X}, "run2.npz has no t"),
        ({"u": U[0, :, ::2], "t": T, "x": X[::2]}, r"run2.npz has the shape \(13, 20\)"),
        ({"u": U[:3], "t": T, "x": X}, "one whole trajectory"),
        ({"u": U[0], "t": 2 * T, "x": X}, "differs between trajectories"),
    ],
)
def test_a_file_unlike_the_others_is_refused(odd, message, tmp_path):
    np.savez(save_files(tmp_path, [13, 13]) / "run2.npz", **odd)
    with pytest.raises(SetupError, match=message):
        read(tmp_path)


def test_files_of_many_trajectories_are_not_read_as_fields(tmp_path):
    for name in ("a.npz", "b.npz"):
        np.savez(tmp_path / name, u=U, t=T, x=X)
    with pytest.raises(SetupError, match="must hold one trajectory"):
        read(tmp_path)


def test_paths_without_one_kind_of_file(tmp_path):
    for path, message in ((tmp_path, "has no file"), (tmp_path / "*.h5", "matches no file")):
        with pytest.raises(SetupError, match=message):
            read(path)
    (save_files(tmp_path, [13, 13]) / "notes.txt").touch()
    with pytest.raises(SetupError, match=re.escape("*.npz")):
        read(tmp_path)


def test_digests_follow_the_bytes_and_the_order(tmp_path):
    first = save_files(tmp_path, [13, 13]) / "run0.npz"
    assert readers.digest(first) == hashlib.sha256(first.read_bytes()).hexdigest()[:16]
    both = readers.digest(tmp_path)
    renamed = first.rename(tmp_path / "a.npz")
    assert readers.digest(tmp_path / "*.npz") == both
    renamed.rename(tmp_path / "z.npz")
    assert readers.digest(tmp_path) != both
