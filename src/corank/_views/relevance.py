"""nDCG and MRR in a sentence."""

from corank._base.text import count
from corank._measures.relevance import TITLES
from corank._record.curve import Estimate
from corank._record.relevance import Relevance
from corank._views.tables import Cell


def sentence(judged: Relevance, k: int, other: str = "the full vectors") -> str:
    def shown(estimate: Estimate, style: str) -> str:
        return str(Cell(estimate.value, style, estimate.interval)).strip()

    found = judged.estimates(k := min(k, judged.depth))
    parts = []
    for name, title in TITLES.items():
        full = found[f"full_{name}"].value
        text = f"{title}@{k} is {shown(found[name], '.3f')}, against {full:.3f} for {other}"
        if kept := found.get(f"{name}_kept"):
            text += f" ({shown(kept, '.1%')} of that)"
        parts.append(text)
    return f"On {count(len(judged.queries), 'query')} with judgements, {'. '.join(parts)}."
