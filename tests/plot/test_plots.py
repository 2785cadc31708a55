from pathlib import Path

import matplotlib
import numpy as np
import pytest
from click.testing import CliRunner
from helpers import close, example
from matplotlib import pyplot
from matplotlib.figure import Figure
from pytest import approx

import corank
from corank import InputError, plot
from corank._assess.figures.densities import _on_log_grid
from corank._assess.record import only_scores
from corank._core.measures.criteria import CRITERIA
from corank.cli import main

matplotlib.use("agg")
X, Y = example(200)
AWKWARD = ["_hidden", r"$\frac{$", "x" * 200]
C = corank.compare(
    X,
    dict(zip(AWKWARD, (Y, X[:, :1], X[:, :3]), strict=True)),
    controls=True,
    structure=True,
    labels=np.arange(200) % 3,
)
A = C["_hidden"]


def drawn(draw, *arguments, **options):
    ax = Figure().subplots()
    assert draw(*arguments, ax=ax, **options) is ax
    ax.figure.draw_without_rendering()
    return ax


@pytest.mark.slow
def test_every_figure_needs_no_arguments_and_leaves_the_settings_alone():
    settings, found = dict(matplotlib.rcParams), corank.intrinsic_dimension(X)
    for name in plot.__all__:
        ax = getattr(plot, name)(found if name in ("dimension", "spectrum") else A)
        ax.figure.draw_without_rendering()
        assert ax.has_data()
        assert ax.get_xlabel()
        pyplot.close(ax.figure)
    for source in (A, C, A.continuity, A.recall(), found):
        assert drawn(source.plot).lines
    assert dict(matplotlib.rcParams) == settings


@pytest.mark.slow
def test_curves_show_the_numbers_and_keep_names_as_text():
    ax = drawn(plot.r_nx, C)
    texts = [text.get_text() for text in ax.get_legend().get_texts()]
    assert texts[0] == f"_hidden, auc {A.auc:.3f}"
    assert texts[1].startswith(r"\$\frac{\$, auc")
    assert len(texts[2]) < 45
    assert len(ax.lines) == 3 + len(C.controls)
    assert len({line.get_marker() for line in ax.lines[:3]}) == 3
    for draw, curve in ((plot.r_nx, A.r_nx), (plot.balance, A.b_nx), (plot.recall, A.recall())):
        close(drawn(draw, C).lines[0].get_xydata(), np.c_[curve.k, curve.values])
    total, *parts = (line.get_ydata() for line in drawn(plot.shares, A).lines)
    close(np.sum(parts, axis=0), total)
    assert set(CRITERIA) <= set(only_scores(A).curve_names)
    close(drawn(plot.curve, C, "knn_gain").lines[0].get_ydata(), A.knn_gain.values)


def test_a_sample_has_bands_and_grey_points():
    a = corank.assess(X, Y, sample=50)
    corners = drawn(plot.r_nx, a).collections[0].get_paths()[0].vertices
    assert sorted(corners[corners[:, 0] == 12, 1]) == approx(a.r_nx.interval(12))
    grey, coloured = drawn(plot.points, a).collections
    assert len(grey.get_offsets()) == 150
    order = np.argsort(coloured.get_offsets()[:, 0])
    expected = a.pointwise().q_nx.to_numpy()[np.argsort(Y[a.rows, 0])]
    close(coloured.get_array()[order], expected)


@pytest.mark.parametrize("n", [200, 3000])
def test_the_matrix_holds_every_pair_once(n):
    a = corank.assess(*example(n))
    edges, density = _on_log_grid(only_scores(a))
    assert np.sum(density * np.outer(np.diff(edges), np.diff(edges))) == approx(n * (n - 1))
    assert np.array_equal(density[:9, :9], a.matrix.corner[:9, :9])
    words = " ".join(text.get_text() for text in drawn(plot.matrix, a, 30).texts)
    assert all(word in words for word in ("intrusions", "extrusions", "K = 30"))


def test_the_shepard_diagram_has_the_data_across():
    data, embedding = X[:40], 100 * Y[:40]
    meshes = [
        drawn(plot.shepard, job(data, embedding))
        for job in (corank.assess, corank.distance_criteria)
    ]
    of_run, of_pairs = (ax.collections[0].get_array().filled(0) for ax in meshes)
    assert np.array_equal(of_run, 2 * of_pairs)
    assert meshes[0].get_xlim()[1] < 10 < meshes[0].get_ylim()[1]


@pytest.mark.filterwarnings("ignore::corank.TieWarning")
@pytest.mark.parametrize("options", [{}, {"up_to_k": 1}])
@pytest.mark.parametrize("embedding", [[0, 1, 3], [5, 5, 5], [0, 1e200, 3e200]])
@pytest.mark.slow
def test_extremes_draw(embedding, options):
    a = corank.assess([0, 1, 3], embedding, **options)
    for name in set(plot.__all__) - {"dimension", "spectrum", "structure"}:
        assert drawn(getattr(plot, name), a).has_data()


def test_wrong_requests():
    for draw, arguments, message in (
        (plot.matrix, [C], "one embedding. Choose among '_hidden'"),
        (plot.points, [corank.assess(X, X[:, :4])], "plot recall"),
        (plot.points, [A, Y[1:]], "200 rows"),
        (plot.curve, [A, "trust"], "names are: trustworthiness"),
        (plot.r_nx, [Y], "not ndarray"),
        (plot.spectrum, [A], "intrinsic_dimension"),
    ):
        with pytest.raises(InputError, match=message):
            drawn(draw, *arguments)


@pytest.mark.slow
def test_the_command_writes_figures(tmp_path, monkeypatch):
    def run(line):
        return CliRunner().invoke(main, line.split(), catch_exceptions=False)

    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X)
    np.save("y.npy", Y)
    run(
        "assess x.npy y.npy --plot a.png --plot matrix=b.svg --plot continuity=c.PDF --save run.npz"
    )
    run("report run.npz --plot points=d.png")
    run("dimension x.npy --plot e.svg")
    starts = {path.name: path.read_bytes()[1:4] for path in Path().glob("?.[pPs]*")}
    assert starts == {
        "a.png": b"PNG",
        "b.svg": b"?xm",
        "c.PDF": b"PDF",
        "d.png": b"PNG",
        "e.svg": b"?xm",
    }
    for flags, message in (
        ("--plot f.jpg", ".png, .svg or .pdf"),
        ("--plot map=f.png", "no kind 'map'"),
        ("--plot f.png --plot recall=f.png", "would overwrite"),
    ):
        result = run(f"assess x.npy y.npy {flags}")
        assert (result.exit_code, result.stdout) == (2, "")
        assert message in result.stderr


def test_the_structure_of_a_continuum_shows_its_classes():
    sheet = np.random.default_rng(0).random((300, 2))
    classes = np.array(["left", "right"])[(sheet[:, 0] > 0.5).astype(int)]
    ax = corank.plot.structure(corank.assess(sheet, sheet, labels=classes, structure=True))
    dots = ax.collections[0]
    is_right = dots.get_offsets()[:, 0] > 0.5
    colours = np.unique(dots.get_facecolors(), axis=0, return_inverse=True)[1]
    assert len(set(zip(is_right, colours, strict=True))) == colours.max() + 1 == 2
    assert {"left", "right"} <= {text.get_text() for text in ax.get_legend().texts}
