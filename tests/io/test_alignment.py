"""Rows of different files are matched by name, or by position, and never wrongly in silence."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_bits, example
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.preprocessing import StandardScaler

import corank

X, Y = example(40)
NAMES = [f"cell{i}" for i in range(40)]
SHUFFLE = np.random.default_rng(0).permutation(40)


@pytest.fixture
def table(tmp_path):
    def table(values, index=None, columns=None, rows=slice(None), **options):
        path = tmp_path / f"t{len(list(tmp_path.iterdir()))}.csv"
        pd.DataFrame(values, index, columns).iloc[rows].to_csv(path)
        return corank.read(path, **options)

    return table


@pytest.mark.parametrize(
    ("data_index", "embedding_index", "rows"),
    [
        (NAMES, NAMES, SHUFFLE),
        (range(1, 41), None, slice(None)),
        (NAMES, None, slice(None)),
        (None, NAMES, slice(None)),
        (range(0, 120, 3), None, slice(None)),  # what is left of an index after filtering
    ],
)
def test_rows_match(data_index, embedding_index, rows, table):
    a = corank.assess(table(X, data_index), table(Y, embedding_index, rows=rows))
    assert_same_bits(a, corank.assess(X, Y))


def test_row_numbers_in_another_order_match_as_the_neighbours_show(table, tmp_path):
    np.save(tmp_path / "x.npy", X)
    for data in (table(X), corank.read(tmp_path / "x.npy")):
        assert_same_bits(corank.assess(data, table(Y, rows=SHUFFLE)), corank.assess(X, Y))
        assert_same_bits(corank.assess(data, table(Y, SHUFFLE)), corank.assess(X, Y))


def test_whole_numbers_are_no_axes_of_an_embedding_but_may_be_data(table):
    frame = pd.DataFrame(Y, columns=["x", "y"]).assign(tissue=SHUFFLE % 3)
    with pytest.warns(corank.CorankWarning, match="Left out of the embedding.*'tissue'"):
        assert corank.assess(table(X), table(frame)).auc == corank.assess(X, Y).auc
    with pytest.warns(corank.CorankWarning, match="'tissue'.*columns="):
        corank.intrinsic_dimension(table(frame))
    assert corank.assess(table(frame, columns=["x", "y"]), Y).auc == 1


@pytest.mark.filterwarnings("ignore:.*row numbers")
def test_shuffled_data_keeps_its_order_and_names(table):
    for index in (NAMES, None):
        a = corank.assess(
            corank.Points(table(X, index, rows=SHUFFLE), metric="cosine"), table(Y, index)
        )
        assert_same_bits(a, corank.assess(X[SHUFFLE], Y[SHUFFLE], metric="cosine"))
        assert a.pointwise().index.tolist() == [index[i] if index else str(i) for i in SHUFFLE]


def test_embeddings_agree_with_each_other_where_the_data_has_no_names(table):
    c = corank.compare(table(X), {"a": table(Y, NAMES), "b": table(Y, NAMES, rows=SHUFFLE)})
    assert c["a"].auc == c["b"].auc == corank.assess(X, Y).auc


def test_distances_are_reordered_on_both_axes(table):
    a = corank.assess(table(X, NAMES, rows=SHUFFLE), table(cdist(Y, Y), NAMES, NAMES))
    assert_same_bits(a, corank.assess(X[SHUFFLE], Y[SHUFFLE]))


def test_expression_tables_are_transposed(table):
    genes = [f"gene{g}" for g in range(6)]
    assert_same_bits(
        corank.assess(table(X.T, genes, NAMES), table(Y, NAMES, rows=SHUFFLE)), corank.assess(X, Y)
    )
    with pytest.raises(corank.InputError, match="share no row name"):
        corank.assess(table(X.T, genes, NAMES, transpose=False), table(Y, NAMES))


def test_missing_names(table):
    tables = table(X, NAMES, rows=slice(2, None)), table(Y, NAMES, rows=SHUFFLE[SHUFFLE < 37])
    with pytest.raises(
        corank.InputError, match="t1.csv lacks 3 rows: 'cell37'.*t0.csv lacks 2.*match=.common"
    ):
        corank.assess(*tables)
    common = corank.align(*tables, match="common")
    assert_same_bits(corank.assess(*common), corank.assess(X[2:37], Y[2:37]))
    assert "kept the 35 of 38 rows" in repr(common[0])


def test_names_that_cannot_be_matched(table):
    for index, message in (
        (["cell1", *NAMES[1:]], "more than once: 'cell1'"),
        (["", *NAMES[1:]], "no name for row 1"),
        ([name.upper() for name in NAMES], "share no row name"),
    ):
        tables = table(X, NAMES), table(Y, index)
        with pytest.raises(corank.InputError, match=f"{message}.*match=.position"):
            corank.assess(*tables)
        assert (
            corank.assess(*corank.align(*tables, match="position")).auc == corank.assess(X, Y).auc
        )
    with pytest.raises(corank.InputError, match="one from 0 and one from 1"):
        corank.assess(table(X), table(Y, range(1, 41), rows=SHUFFLE))
    with pytest.raises(corank.InputError, match="t.*csv has 40 rows, but .* has 30"):
        corank.assess(table(X), table(Y[:30]))
    shuffled = pd.DataFrame(Y, NAMES).iloc[SHUFFLE]
    assert corank.assess(table(X, NAMES), shuffled).auc == corank.assess(X, Y).auc


def test_a_column_that_decides_the_distances_warns_and_scale_mends_it(table):
    uneven = np.c_[X * [1, 1, 500, 1, 1, 1], np.full(40, 0.1)]
    data = table(uneven, columns=["a", "b", "depth", "d", "e", "f", "constant"])
    with pytest.warns(
        corank.CorankWarning, match="'depth' alone makes up 100%.*scale=True"
    ) as caught:
        corank.assess(data, Y)
    assert caught[0].filename == __file__
    expected = corank.assess(StandardScaler().fit_transform(uneven), Y)
    for given in (data, sparse.csr_array(uneven), uneven * 1e200):
        assert_same_bits(corank.assess(given, Y, scale=True), expected)
