"""The public face of `assess_integration`."""

from typing import TYPE_CHECKING, Any, NamedTuple

from corank._base.pickling import stored
from corank._base.text import columns, paragraph, shortened
from corank._base.version import JSON_VERSION, __version__
from corank._views.words import first_few, group, percent

if TYPE_CHECKING:
    import pandas as pd

UNCORRECTED = "uncorrected"
_LEVEL = 0.02  # scores this near count as equal
_LEGEND = (
    "Batch mixing is the share of neighbours from other batches within each label, over that share "
    "under perfect mixing. Neighbours kept is the share of each point's nearest neighbours within "
    "its own batch that remain so. The score combines the two with the share of the labels that "
    "were not merged; 1 is best."
)


@stored
class Correction(NamedTuple):
    name: str
    score: float
    batch_mixing: float
    neighbours_kept: float
    labels_kept: float  # the share of the labels that were merged with no other
    merged_labels: tuple[tuple[str, str], ...]
    ilisi: float | None
    clisi: float | None


@stored
class Integration:
    """How well corrections mix batches and keep the rest. `corank.assess_integration` makes it."""

    def __init__(self, corrections: list[Correction]) -> None:
        self._ranked = sorted(corrections, key=lambda one: -one.score)

    @property
    def ranking(self) -> list[str]:
        """The names, best first. "uncorrected" is the data before any correction."""
        return [one.name for one in self._ranked]

    @property
    def verdict(self) -> str:
        best = self._ranked[0]
        baseline = next(x for x in self._ranked if x.name == UNCORRECTED)
        level = [group(one.name) for one in self._ranked if one.score > best.score - _LEVEL]
        if baseline.score > best.score - _LEVEL:
            said = ["No correction does better than the uncorrected data."]
        else:
            said = [
                f"{first_few(level)} {'do' if level[1:] else 'does'} best. With {level[0]}, batch "
                f"mixing goes from {baseline.batch_mixing:.2f} to {best.batch_mixing:.2f}, and "
                f"{percent(best.neighbours_kept)} of the neighbours within each batch are kept."
            ]
        for one in self._ranked:
            if pairs := [f"{group(a)} with {group(b)}" for a, b in one.merged_labels]:
                said.append(f"{group(one.name)} merges {first_few(pairs, 'more pairs')}.")
        return " ".join(said)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each correction, best first."""
        import pandas as pd

        frame = pd.DataFrame(self._ranked, columns=Correction._fields).set_index("name")
        return frame.astype({"ilisi": float, "clisi": float})

    def to_dict(self) -> dict[str, Any]:
        """As `corank integration --json` prints it."""
        rows = [
            x._asdict() | {"merged_labels": list(map(list, x.merged_labels))} for x in self._ranked
        ]
        versions = {"format_version": JSON_VERSION, "corank_version": __version__}
        return versions | {"verdict": self.verdict, "corrections": rows}

    def __repr__(self) -> str:
        rows = [
            ["correction", "score", "batch mixing", "neighbours kept", "merged pairs of labels"]
        ]
        for one in self._ranked:
            numbers = f"{one.score:.2f}", f"{one.batch_mixing:.2f}", percent(one.neighbours_kept)
            rows.append([shortened(one.name, 24), *numbers, f"{len(one.merged_labels):,}"])
        return "\n\n".join(
            [paragraph(self.verdict, 80), "\n".join(columns(rows)), paragraph(_LEGEND, 80)]
        )
