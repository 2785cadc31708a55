"""Reports, saved runs and JSON pass on no folder's name and no free text."""

import base64
import re
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import command, example

from corank._base.privacy import are_phrases

pytestmark = pytest.mark.usefixtures("in_empty_folder")
X, Y = example(60)
TEXTS = [f"the secret of patient number {i}" for i in range(60)]


def all_text(printed):
    """That of the JSON, the saved run and the report, also where it is compressed."""
    page = next(Path().rglob("*.html")).read_bytes()
    parts = [printed.encode(), page]
    parts += (array.tobytes() for array in np.load(next(Path().rglob("run.npz"))).values())
    for packed in re.findall(rb"[A-Za-z0-9+/]{40,}=*", page):
        for window in (15, -15):
            with suppress(zlib.error, ValueError):
                parts.append(zlib.decompress(base64.b64decode(packed), window))
    return b" ".join(parts).decode(errors="replace")


@pytest.mark.slow
def test_free_text_is_passed_on_only_if_it_is_named():
    frame = pd.DataFrame({"text": TEXTS, "embedding": X.tolist()})
    frame.to_json("x.jsonl", orient="records", lines=True, double_precision=15)
    pd.DataFrame({"text": TEXTS, "x": Y[:, 0], "y": Y[:, 1]})[::-1].to_csv("y.csv", index=False)
    line = "assess x.jsonl y.csv --report a.html --save run.npz --json"
    unnamed = command(line)
    assert "reordered to match by name" in unnamed.stderr
    assert "secret" not in all_text(unnamed.stdout)
    assert "holds the rows' IDs" not in unnamed.stderr
    for other in ("inspect x.jsonl --json", "diff x.jsonl y.csv --json"):
        assert "secret" not in command(other).stdout
    named = command(f"{line} --id-column text --quiet")
    assert all_text(named.stdout).count("secret of patient number 7") >= 2
    assert "holds the rows' IDs" in named.stderr


@pytest.mark.parametrize(
    "line",
    [
        "assess {0}/x.csv {0}/a/y.npy {0}/b/y.npy --report={0}/a.html --save {0}/run.npz "
        "--plot r_nx={0}/c.png --labels {0}/labels.txt",
        "explore {0}/x.csv -m pca -o {0}/out",
    ],
)
@pytest.mark.slow
def test_no_folder_is_named(line):
    folder = Path("secret-study").resolve()
    for name in "ab":
        (folder / name).mkdir(parents=True)
        np.save(folder / name / "y.npy", Y)
    pd.DataFrame(X).add_prefix("f").assign(age=np.arange(60) % 3).to_csv(folder / "x.csv")
    (folder / "labels.txt").write_text("a\nb\n" * 30)
    result = command(f"{line.format(folder)} --json")
    assert "secret-study/x.csv: whole numbers" in result.stderr
    text = all_text(result.stdout)
    assert "x.csv: whole numbers" in text
    assert "secret-study" not in text
    assert folder.parent.name not in text


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (TEXTS, True),
        (["cheap flights", "red shoes", "hotels"], True),
        (["我今天觉得很不舒服", "他昨天去了医院看病"], True),
        (["yes", "no", "it has hurt since the day before yesterday"], True),
        (["AAACATACAACCAC-1", "AAACATTGAGCTAC-1"], False),
        (["Sample 1", "Sample 2", "Sample 3 B"], False),
        (["France", "Peru", "United States"], False),
    ],
)
def test_what_counts_as_free_text(cells, expected):
    assert are_phrases(cells) == expected
