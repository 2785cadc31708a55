"""Nothing that a user has, or has waited for, is lost."""

import os
import shutil
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import anndata
import filelock
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
from helpers import command, example
from matplotlib.figure import Figure

import corank
from corank._show.ledger import alone_in_output
from corank._show.outputs import POINT_SCORES, check_replaceable, writing

X, Y = example(40)


@pytest.fixture(autouse=True)
def files(in_empty_folder):
    np.save("x.npy", X)
    np.save("y.npy", Y)


def as_of_that_release():
    """0.2 kept no ledger."""
    Path("out/.corank-files.json").unlink()
    scores, times = Path("out/scores.json"), Path("out/scores.json").stat()
    scores.write_text(scores.read_text().replace(corank.__version__, "0.2.0", 1))
    os.utime(scores, ns=(times.st_atime_ns, times.st_mtime_ns))


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["best.csv", "embeddings/pca.csv", "run.npz"])
@pytest.mark.parametrize("before", ["nothing", "an exploration", "one of release 0.2"])
@pytest.mark.slow
def test_explore_replaces_only_what_it_wrote(name, before):
    Path("out/embeddings").mkdir(parents=True)
    if before != "nothing":
        command("explore x.npy -m pca -o out")
    if before == "one of release 0.2":
        as_of_that_release()
    Path("out", name).write_text("mine")
    kept = contents("out")
    assert name in command("explore x.npy -m pca -o out", status=2).stderr
    assert contents("out") == kept


@pytest.mark.parametrize("has_ledger", [True, False])
@pytest.mark.slow
def test_explore_runs_again_into_its_own_folder(has_ledger):
    command("explore x.npy -m pca -o out")
    Path("out/notes.txt").write_text("mine")
    Path("out/best.csv").chmod(0o600)
    if not has_ledger:
        as_of_that_release()
    command("explore x.npy -m pca --dims 3 -o out")
    assert corank.read("out/best.csv").shape == (40, 3)
    assert stat.S_IMODE(Path("out/best.csv").stat().st_mode) == 0o600
    assert Path("out/notes.txt").read_text() == "mine"


@pytest.mark.parametrize(("gate", "status"), [("0", 0), ("0.99", 1)])
@pytest.mark.slow
def test_a_closed_pipe_loses_nothing_and_fails_no_gate(gate, status):
    reader, writer = os.pipe()
    os.close(reader)
    line = f"-m corank assess x.npy y.npy --save run.npz --points p.csv --fail-under {gate}"
    done = subprocess.run([sys.executable, *line.split()], stdout=writer, stderr=writer)
    os.close(writer)
    assert done.returncode == status
    assert corank.load("run.npz")["y"].auc == corank.assess(X, Y).auc
    assert Path("p.csv").exists()


def test_permissions_are_kept_and_a_read_only_file_is_refused():
    corank.assess(X, Y, k=2).save(path := Path("run.npz"))
    path.chmod(0o640)
    command("assess x.npy y.npy --save run.npz")
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    path.chmod(0o444)
    saved = path.read_bytes()
    result = command("assess x.npy y.npy --k 3 --save run.npz", status=2)
    assert "read-only" in result.stderr
    assert not result.stdout
    with pytest.raises(PermissionError, match="read-only"):
        corank.assess(X, Y).save(path)
    assert path.read_bytes() == saved


def test_a_file_within_an_input_folder_is_an_input():
    Path("shards").mkdir()
    np.save("shards/0.npy", X)
    assert "overwrite an input" in command("reduce shards -o shards/0.npy", status=2).stderr


def test_the_barcodes_beside_a_matrix_are_an_input():
    scipy.io.mmwrite("matrix.mtx", X.T)
    Path("barcodes.tsv").write_text("\n".join(f"cell{i}" for i in range(40)))
    assert "overwrite an input" in command("reduce matrix.mtx -o barcodes.tsv", status=2).stderr


OUTPUTS = {
    "assess x.npy y.npy --report": "a.html",
    "assess x.npy y.npy --save": "a.npz",
    "assess x.npy y.npy --curves": "a.csv",
    "assess x.npy y.npy --points": "a.csv",
    "assess x.npy y.npy --plot": "a.svg",
    "diff x.npy y.npy --points": "a.csv",
    "reduce x.npy --no-quality -o": "a.tsv",
    "dimension x.npy --plot": "a.pdf",
    "shrink x.npy --no-faiss -k 3 -o": "a.npz",
}


@pytest.mark.parametrize("line", OUTPUTS)
@pytest.mark.slow
def test_an_output_replaces_its_own_kind_and_no_other(line):
    path = Path(OUTPUTS[line])
    for content in (b"x,y\n1,2\n", Path("x.npy").read_bytes(), b"<?xml?><svg/>", b"PK\3\4"):
        path.write_bytes(content)
        assert "--force" in command(f"{line} {path}", status=2).stderr
        assert path.read_bytes() == content
    command(f"{line} {path} --force")
    command(f"{line} {path}")
    path.write_bytes(b"")
    command(f"{line} {path}")
    assert path.stat().st_size


def test_force_spares_the_inputs():
    command("assess x.npy y.npy --save y.npy --force", status=2)
    command("reduce x.npy --no-quality --dims 3 -o y.npy --force")
    assert np.load("y.npy").shape == (40, 3)


def test_the_library_replaces_no_other_kind_either():
    a = corank.assess(X, Y)
    np.savez("mine.npz", header=X)
    for write in (a.save, a.report, corank.shrink(X, k=3, faiss=False).vectors().save):
        with pytest.raises(corank.InputError, match="force=True"):
            write("mine.npz")
    assert np.array_equal(np.load("mine.npz")["header"], X)


def test_a_copy_of_an_h5ad_is_as_private_and_replaces_only_such_a_copy():
    for name in ("mine", "other"):
        cells = anndata.AnnData(X, obsm={"X_umap": Y})
        cells.obs_names = [f"{name}{i}" for i in range(40)]
        cells.write_h5ad(f"{name}.h5ad")
    Path("mine.h5ad").chmod(0o600)
    command("assess mine.h5ad --points other.h5ad", status=2)
    for _ in range(2):
        command("assess mine.h5ad --points copy.h5ad")
        assert stat.S_IMODE(Path("copy.h5ad").stat().st_mode) == 0o600
    command("assess other.h5ad --points copy.h5ad", status=2)
    worked_on = anndata.read_h5ad("copy.h5ad")
    worked_on.obs["mine"] = 1
    worked_on.write_h5ad("copy.h5ad")
    command("assess mine.h5ad --points copy.h5ad", status=2)


EDITED = OUTPUTS | {
    "clusters x.npy --labels kinds.txt --merged": "a.csv",
    "clusters x.npy --labels kinds.txt --report": "a.html",
    "clusters x.npy --labels kinds.txt --plot": "a.png",
    "reduce x.npy --no-quality --output": "a.npy",
    "shrink x.npy --no-faiss -k 3 --plot": "a.png",
}


@pytest.mark.parametrize("line", EDITED)
@pytest.mark.slow
def test_an_output_that_was_changed_survives(line):
    Path("kinds.txt").write_text("a\nb\n" * 20)
    path, before = Path(EDITED[line]), set(os.listdir())
    for _ in range(2):
        command(f"{line} {path}")
    assert {name for name in set(os.listdir()) - before if name[0] != "."} == {path.name}
    if path.suffix == ".npz":
        np.savez(path, **dict(np.load(path)), mine=X)
    else:
        path.write_bytes(path.read_bytes() + b"mine")
    changed = path.read_bytes()
    refused = command(f"{line} {path}", status=2)
    assert "was changed" in refused.stderr
    assert not refused.stdout
    assert path.read_bytes() == changed
    command(f"{line} {path} --force")
    command(f"{line} {path}")


def test_the_users_own_array_and_figure_survive():
    Figure().savefig("figure.png")
    kept = contents(".")
    command("reduce x.npy --no-quality -o y.npy", status=2)
    command("assess x.npy y.npy --plot figure.png", status=2)
    assert contents(".") == kept


def test_one_kind_of_table_does_not_replace_another():
    command("assess x.npy y.npy --curves a.csv")
    command("assess x.npy y.npy --points a.csv", status=2)


def test_a_report_and_a_run_are_known_by_their_content_alone():
    Path("elsewhere").mkdir()
    command("assess x.npy y.npy --report elsewhere/a.html --save elsewhere/a.npz")
    for name in ("a.html", "a.npz"):
        shutil.copy(Path("elsewhere", name), name)
    shutil.copy(Path(__file__).parents[1] / "released/run-4.npz", "released.npz")
    command("assess x.npy y.npy --report a.html --save a.npz")
    command("assess x.npy y.npy --save released.npz")
    assert not list(Path().rglob(".*"))


def test_an_output_that_is_changed_during_the_work_survives():
    command("assess x.npy y.npy --points a.csv")
    check_replaceable("a.csv", POINT_SCORES)
    Path("a.csv").write_text("mine")
    with (
        pytest.raises(corank.InputError, match="changed"),
        writing("a.csv", POINT_SCORES, force=False),
    ):
        pass


def test_renamed_clusters_in_a_copy_of_the_cells_survive():
    obs = pd.DataFrame({"kind": pd.Categorical(["0", "1"] * 20)}, [f"c{i}" for i in range(40)])
    anndata.AnnData(X, obs, obsm={"X_umap": Y}).write_h5ad("cells.h5ad")
    command("assess cells.h5ad --points s.h5ad")
    with h5py.File("s.h5ad", "r+") as file:
        file["obs/kind/categories"][0] = "T"
    command("assess cells.h5ad --points s.h5ad", status=2)
    assert anndata.read_h5ad("s.h5ad").obs.kind.iloc[0] == "T"


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root can be two users")
@pytest.mark.parametrize("mode", [0o777, 0o1777])
def test_a_lock_that_another_user_left_behind(mode):
    job = alone_in_output(lambda output: "ran")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, mode)
        holder = filelock.FileLock(Path(folder, ".corank-lock"), mode=0o644).acquire()
        os.seteuid(65534)
        try:
            with pytest.raises(corank.InputError, match="Another run"):
                job(output=folder)
            os.seteuid(0)
            holder.lock.release()
            Path(folder, ".corank-lock").touch(0o644)  # as a killed run leaves it
            os.seteuid(65534)
            assert job(output=folder) == "ran"
        finally:
            os.seteuid(0)
