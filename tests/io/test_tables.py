"""Text tables as people and their tools save them."""

import csv
import gzip
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import corank

VALUES = [[0.5, -1.25], [2.5, 3.0], [-4.75, 0.125], [7.0, 8.5]]
ABCD = ["a", "b", "c", "d"]


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return corank.read(tmp_path / name, **options)

    return read


def rows(template, decimal="."):
    cells = [[str(x).replace(".", decimal) for x in row] for row in VALUES]
    return "".join(
        template.format(x=x, y=y, name=ABCD[i], i=i, n=i + 1) + "\n"
        for i, (x, y) in enumerate(cells)
    )


LAYOUTS = {
    "bare": (rows("{x},{y}"), None, None),
    "Cell Ranger": ("Barcode,UMAP-1,UMAP-2\n" + rows("{name},{x},{y}"), ABCD, ["UMAP-1", "UMAP-2"]),
    "write.csv": ('"","PC_1","PC_2"\n' + rows('"{name}",{x},{y}'), ABCD, ["PC_1", "PC_2"]),
    "write.csv, numbered": ('"","PC_1","PC_2"\n' + rows('"{n}",{x},{y}'), None, ["PC_1", "PC_2"]),
    "write.table": ('"PC1" "PC2"\n' + rows('"{name}" {x} {y}'), ABCD, ["PC1", "PC2"]),
    "write.table, numbered": ("V1\tV2\n" + rows("{n}\t{x}\t{y}"), None, ["V1", "V2"]),
    "write.table, numbers above": ("1\t2\n" + rows("{name}\t{x}\t{y}"), ABCD, ["1", "2"]),
    "pandas": (",0,1\n" + rows("{i},{x},{y}"), None, ["0", "1"]),
    "pandas, no index": ("0,1\n" + rows("{x},{y}"), None, ["0", "1"]),
    "pandas, no header": (rows("{i},{x},{y}"), None, None),
    "pandas, twice": (",Unnamed: 0,x,y\n" + rows("{i},{i},{x},{y}"), None, ["x", "y"]),
    "named index": ("cell,0,1\n" + rows("{name},{x},{y}"), ABCD, ["0", "1"]),
    "tidyverse": ("UMAP1,UMAP2,ID\n" + rows("{x},{y},{n}"), None, ["UMAP1", "UMAP2"]),
    "numeric IDs": (
        "x,y,sample_id\n" + rows("{x},{y},00{n}7"),
        ["0017", "0027", "0037", "0047"],
        ["x", "y"],
    ),
    "numeric labels": ("x,y,seurat_clusters\n" + rows("{x},{y},3"), None, ["x", "y"]),
    "French Excel": (
        "Pays;Revenu;Santé;Zone\n" + rows("{name};{x};{y};été", ","),
        ABCD,
        ["Revenu", "Santé"],
    ),
    "decimal commas alone": (rows("{x};{y}", ","), None, None),
    "decimal commas, spaces": (rows("{x} {y}", ","), None, None),
    "decimal commas, quoted": ("x,y\n" + rows('"{x}","{y}"', ","), None, ["x", "y"]),
    "years": ("Country,2019,2020\n" + rows("{name},{x},{y}"), ABCD, ["2019", "2020"]),
    "savetxt": ("# x y\n" + rows("{x} {y}"), None, ["x", "y"]),
    "savetxt, numbered": ("# made in 2024\n" + rows("{x} {y}"), None, None),
    "QIIME header": ("#SampleID\tx\ty\n" + rows("{name}\t{x}\t{y}"), ABCD, ["x", "y"]),
    "aligned": ("     x       y\n" + rows("  {x:>6}  {y:>6} "), None, ["x", "y"]),
    "comma and space": ("x, y\n" + rows("{x}, {y}"), None, ["x", "y"]),
    "titles": (
        "Results for 2024\nBy us, in 3 runs\n\nid,x,y\n" + rows("{name},{x},{y}"),
        ABCD,
        ["x", "y"],
    ),
    "title, no header": ("My results\n" + rows("{x},{y}"), None, None),
    "padded title": ("Results,,,\n,,,\n,x,,y\n" + rows(",{x},,{y}") + ",,,\n", None, ["x", "y"]),
    "sep line": ("sep=;\nx;y\n" + rows("{x};{y}"), None, ["x", "y"]),
    "comments between": ("x,y\n" + rows("# next: 1, 2, 3\n\n{x},{y}"), None, ["x", "y"]),
    "trailing separators": ("x,y\n" + rows("{x},{y},"), None, ["x", "y"]),
    "footer": ("id,x,y\n" + rows("{name},{x},{y}") + "\nSource: our lab\n", ABCD, ["x", "y"]),
    "word2vec": ("4 2\n" + rows("{name} {x} {y} "), ABCD, None),
    "hash names": ("id,x,y\n" + rows("#{name},{x},{y}"), [f"#{name}" for name in ABCD], ["x", "y"]),
    "two index levels": (",,x,y\n" + rows("{name},{n}3,{x},{y}"), ABCD, ["x", "y"]),
    "PLINK": (
        "#FID\tIID\tx\ty\n" + rows("0\t8{n}3\t{x}\t{y}"),
        ["813", "823", "833", "843"],
        ["x", "y"],
    ),
    "IDs as floats": (
        "id,x,y\n" + rows("8{n}3.0,{x},{y}"),
        ["813", "823", "833", "843"],
        ["x", "y"],
    ),
    "more labels": ("x,y,leiden_0.5,orig.ident\n" + rows("{x},{y},7,1"), None, ["x", "y"]),
    "units": ("NAME,Class,X,Y\nTYPE,group,cm,cm\n" + rows("{name},1,{x},{y}"), ABCD, ["X", "Y"]),
    "time points": ("gene,8,2\n" + rows("{name},{x},{y}"), ABCD, ["8", "2"]),
    "doses": ('"","0.1","10"\n' + rows('"{n}",{x},{y}'), None, ["0.1", "10"]),
    "total": ("id,x,y\n" + rows("{name},{x},{y}") + "Total,5.25,10.375\n", ABCD, ["x", "y"]),
    "unicode minus": (rows("{x},{y}").replace("-", "\u2212"), None, None),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_layouts(name, read):
    text, row_names, column_names = LAYOUTS[name]
    table = read(text)
    assert_array_equal(table, VALUES)
    assert (table.row_names, table.column_names) == (row_names, column_names)


@pytest.mark.parametrize("shape", ["", "9 2\n"])
def test_any_word_is_a_name(shape, read):
    words = ["the", ",", "null", "nan", '"', "1", "#", "NA", "it's;"]
    table = read(
        shape + "".join(f"{word} 0.{i}1 -0.{i}\n" for i, word in enumerate(words)), "vectors.txt"
    )
    assert table.row_names == words
    assert table.values[:, 0].tolist() == [float(f"0.{i}1") for i in range(9)]


def test_one_column(read):
    assert read("0\n1\n4\n9\n16\n").values.ravel().tolist() == [0, 1, 4, 9, 16]
    assert read("my score\n0.5\n1\n4\n").column_names == ["my score"]


def test_one_column_of_decimal_commas(read):
    for header in ("", "PC1\n"):
        assert read(f"{header}0,1257\n1,5\n-0,1321\n0,64\n").values.ravel().tolist() == [
            0.1257,
            1.5,
            -0.1321,
            0.64,
        ]


def test_counts_keep_their_columns_whatever_the_names(read):
    assert read("site,NO,NO2,O3\na,12,30,41\nb,7,22,50\nc,31,45,20\n").shape == (3, 3)
    assert read("the,name,group,key,of\n3,1,0,2,2\n5,0,4,1,1\n4,2,2,0,7\n").shape == (3, 5)


def test_what_was_left_out_is_said(read):
    table = read("Title\n,x,kind,y,spare\n" + rows("{i},{x},T cell,{y},"))
    assert table.annotations["kind"].tolist() == ["T cell"] * 4
    for said in (
        "4 rows x 2 columns",
        "comma-separated",
        "skipped 1 row",
        "counts the rows",
        "'kind'",
        "'spare'",
    ):
        assert said in repr(table)


def test_thousands(read):
    assert_array_equal(
        read("x;y\n1.234,5;1\n2;7\n3.000;1 200,5\n"), [[1234.5, 1], [2, 7], [3000, 1200.5]]
    )
    assert_array_equal(
        read('x,y\n"1,234.5",1\n2,7\n"3,000",0.5\n'), [[1234.5, 1], [2, 7], [3000, 0.5]]
    )


def test_a_decimal_comma_may_first_appear_late(read):
    table = read("x;y\n" + "5;7\n" * 500 + "1,5;2\n")
    assert table.values[-2:].tolist() == [[5, 7], [1.5, 2]]


def long_table(ids, header="nr.,x\n"):
    return header + "".join(f"{i},{i % 7}.5\n" for i in ids)


def test_ids_never_become_coordinates(read):
    shuffled = np.random.default_rng(0).permutation(30)
    for header in ("", ",x\n", "index,x\n", "CellID,x\n"):
        table = read(long_table(shuffled, header))
        assert (table.shape, table.row_names) == ((30, 1), list(map(str, shuffled)))
    assert read(long_table(range(1001, 1031), "animal,x\n")).shape == (30, 1)
    assert read(long_table(range(30), "time,x\n"), id_column="none").shape == (30, 2)
    assert read(long_table(range(30), "time,x\n"), columns="time,x").shape == (30, 2)


BAD = [
    ("id,x,y\na,1.5,2\nb,oops,3\nc,2.5,4\n", r"line 3 \(row 'b'\), column 'x': 'oops' is not"),
    ("x,y\n1.5,2\n\n2.5,\n3.5,1\n", "line 4, column 'y': the cell is empty"),
    ("x,y\n1.5,2\n2.5,NA\n3.5,NA\n", "line 3, column 'y': 'NA'"),
    ("x,y\n1.5,2\n2.5,inf\n3.5,1\n", "line 3, column 'y': 'inf'"),
    ("x,y\n1.5,2\n#N/A,3\n3.5,1\n", "line 3, column 'x': '#N/A'"),
    ("x,y\n1.5,oops\n2.5,3\n3.5,1\n4.5,2\n", "line 2, column 'y': 'oops'"),
    ("1.5,oops\n2.5,3\n3.5,1\n4.5,2\n", "line 1, column 2: 'oops'"),
    ("1.5,\n2.5,3\n3.5,1\n4.5,2\n", "line 1, column 2: the cell is empty"),
    (",2.5\n2.5,3\n3.5,1\n4.5,2\n", "line 1, column 1: the cell is empty"),
    ("x,y\n1.5,12%\n2.5,13%\n3.5,1%\n", "line 2, column 'y': '12%'"),
    ("x,y\n1.5,2\n2.5,3,9\n3.5,1\n4.5,1\n", "line 3: it has 3 cells"),
    ("x,y\n1.5,2\n2.5,3\n3.5,1\n4.", "line 5, column 'y': the cell is empty"),
    ('x,y\n1.5,2\n2.5,3\n1.5,2\n"3.5,1\n', "quotation mark"),
    ("x,y\n" + "1.5,2\n" * 300_000 + "2.5,x\n", "line 300002, column 'y': 'x'"),
    ("5 2\n" + rows("{name} {x} {y}"), "promises 5 rows, but 4"),
    ("nan,nan\n0.1,0.2\n0.3,0.5\n0.7,0.1\n", "line 1, column 1: 'nan'"),
    ("id,x,y\na,n.d.,n.d.\nb,0.1,0.2\nc,0.3,0.5\nd,0.7,0.1\n", "line 2 .* 'n.d.'"),
    (
        ',score,vector\n0,3.5,"[0.1, 0.2]"\n1,2.5,"[0.3, 0.1]"\n2,1.5,"[0.2, 0.2, 1]"\n',
        "line 4, column 'vector'",
    ),
    ("Wine,40,20,7\na,0.1,0.2,0.3\nb,0.5,0.1,0.9\nc,0.2,0.2,0.4\n", "header=True"),
    (long_table([(37 * i) % 101 for i in range(30)], "code,x\n"), "may be IDs"),
    ("1.0,.5,.2\n.5,1,.1\n.2,.1,1\n", "similarities"),
    ("", "empty"),
    ("\n\n", "empty"),
    ("x,y\n", "no column of numbers"),
    ("T cell\nB cell\n", "no column of numbers"),
    (bytes(range(256)) * 9, "binary"),
    (gzip.compress(rows("{x},{y}").encode())[:-12], "cut short"),
    ("0,1,2\n4,4,1\n2,7,7\n5,1,1\n", "header=True.* or header=False"),
    ("x\ty\n1,234\t5\n2,000\t7\n9\t1\n", "'1,234'|'2,000'.*decimal="),
    (long_table(range(0, 90, 3), "animal,x\n"), "id_column=1.* or id_column=.none"),
    (",a,b,c\na,1,.5,.2\nb,.5,1,.1\nc,.2,.1,1\n", "similarities.*distances=False"),
]


@pytest.mark.parametrize(("content", "message"), BAD, ids=[bad[1] for bad in BAD])
@pytest.mark.slow
def test_bad_and_ambiguous_tables(content, message, read):
    with pytest.raises(corank.InputError, match=message) as caught:
        read(content)
    assert "table.csv" in str(caught.value)
    assert "\n" not in str(caught.value)


def test_each_guess_can_be_overridden(read, tmp_path):
    whole = "0,1,2\n4,4,1\n2,7,7\n5,1,1\n"
    assert (len(read(whole, header=True)), len(read(whole, header=False))) == (3, 4)
    assert read("x\ty\n1,234\t5\n2,000\t7\n9\t1\n", decimal=",").values[0, 0] == 1.234
    assert read("x\ty\n1,234\t5\n2,000\t7\n9\t1\n", decimal=".").values[0, 0] == 1234
    assert read("1,5\n7,5\n3,25\n", separator=";").values.ravel().tolist() == [1.5, 7.5, 3.25]
    assert_array_equal(read(rows("{x}:{y}"), separator=":"), VALUES)
    assert_array_equal(read("9,9\n8,8\n" + rows("{x},{y}"), skip_rows=2), VALUES)
    assert (
        read(("Имя,x,y\n" + rows("я{name},{x},{y}")).encode("cp1251"), encoding="cp1251").row_names[
            0
        ]
        == "яa"
    )
    assert read("x,y,z\n" + rows("{x},{y},5"), id_column="x").row_names == [
        "0.5",
        "2.5",
        "-4.75",
        "7.0",
    ]
    turned = read("id,x,y\n" + rows("{name},{x},{y}"), transpose=True)
    assert (turned.values.T.tolist(), turned.row_names, turned.column_names) == (
        VALUES,
        ["x", "y"],
        ABCD,
    )
    for columns in ("x,y", "2:3", "x:y", [2, "y"]):
        assert_array_equal(read("w,x,y,z\n" + rows("1.5,{x},{y},NA"), columns=columns), VALUES)
    assert_array_equal(corank.read(f"{tmp_path / 'table.csv'}::x,y"), VALUES)
    with pytest.raises(corank.InputError, match="'q' names no single column.*'w', 'x'"):
        corank.read(tmp_path / "table.csv", columns="q")


def test_distance_matrices(read):
    D = [[0, 1, 2], [1, 0, 5], [2, 5, 0]]
    for text in (
        "\ta\tid\tc\na\t0\t1\t2\nid\t1\t0\t5\nc\t2\t5\t0\n",
        ",c,a,b\na,2,0,1\nb,5,1,0\nc,0,2,5\n",
        "0.0 1 2\n1 0 5\n2 5 0\n",
        ",0,1,2\n0,0,1,2\n1,1,0,5\n2,2,5,0\n",
    ):
        table = read(text)
        assert table.distances
        assert_array_equal(table, D)
    assert read("2e-16 1 2\n1 -1e-16 5\n2 5 0\n").distances
    assert not read("0.0 1 2\n1 0 5\n2 5 0\n", distances=False).distances


@given(
    separator=st.sampled_from(",;\t "),
    comma=st.booleans(),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    header=st.sampled_from([None, "names", "numbers", "short"]),
    index=st.sampled_from([None, "names", "from 0", "from 1", "last"]),
    extras=st.sets(st.sampled_from(["title", "comment", "gaps", "label", "spare column", "gzip"])),
    shape=st.tuples(st.integers(4, 150), st.integers(2, 6)),
    digits=st.sampled_from([2, 4, None]),
    seed=st.integers(0, 2**32),
)
@pytest.mark.slow
def test_random_dialects_read_back(
    tmp_path_factory,
    separator,
    comma,
    encoding,
    newline,
    quoting,
    header,
    index,
    extras,
    shape,
    digits,
    seed,
):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=shape) * 10.0 ** rng.integers(0, 3 if digits else 20, shape[1])
    values = values.round(digits) if digits else values / 1e10
    names = [f"{rng.choice(['cellule é', 'Zoë, 2nd', 'a;b', 'x'])}-{i}" for i in range(len(values))]
    table = [[repr(x).replace(".", "," if comma else ".") for x in row] for row in values.tolist()]
    titles = [f"{c}" if header == "numbers" else f"Größe {c}" for c in range(shape[1])]
    if "label" in extras:
        titles, table = [*titles, "type"], [[*row, "naïve T"] for row in table]
    if "spare column" in extras and separator != " ":
        titles, table = [titles[0], "", *titles[1:]], [[row[0], "", *row[1:]] for row in table]
    if index == "last":
        titles, table = [*titles, "ID"], [[*row, i] for i, row in enumerate(table, 1)]
    elif index:
        keys = names if index == "names" else range(int(index[-1]), len(table) + 1)
        table = [[key, *row] for key, row in zip(keys, table, strict=False)]
        titles = titles if header == "short" else ["id" if separator == " " else "", *titles]

    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=newline, quoting=quoting)
    text.write(
        f"Export{newline}{newline}" * ("title" in extras)
        + f"# seed 42; v1.2, ok?{newline}" * ("comment" in extras)
    )
    for row in [titles] * bool(header) + table:
        writer.writerow(row)
        text.write(newline * ("gaps" in extras and rng.random() < 0.1))
    content, path = text.getvalue().encode(encoding), tmp_path_factory.getbasetemp() / "random.txt"
    path.write_bytes(gzip.compress(content) if "gzip" in extras else content)

    found = corank.read(path)
    assert_array_equal(found, values)
    assert found.row_names == (names if index == "names" else None)


def test_every_bit_survives(read):
    values = np.random.default_rng(0).normal(size=(3000, 3)) * [1e-200, 1, 1e200]
    assert_array_equal(read(pd.DataFrame(values).to_csv()), values)
