"""The figure of `shrink`: recall against bytes."""

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, PercentFormatter

from corank._core.measures.relevance import TITLES
from corank._show.figures import GREY, axes, colour_of, legend, marker_of, plain
from corank._shrink.trials import Tried


def recall_by_bytes(trial: Tried, *, ax: Axes | None = None) -> Axes:
    """Draw each variant's score against its bytes.

    Colours tell how the columns were cut, and shapes how the numbers are stored.
    """
    ax = axes(ax, (6.4, 5.6))
    k, target, shortlist, aim, _ = trial.goal
    families = sorted({variant.family for variant in trial.variants}, key=str.lower)
    precisions = sorted({variant.precision for variant in trial.variants} - {""})
    for variant in trial.variants:
        value = variant.judged.value
        low, high = variant.ends
        ax.errorbar(
            variant.bytes,
            value,
            [[value - low], [high - value]],
            color=colour_of(families.index(variant.family)),
            marker=marker_of(precisions.index(variant.precision)) if variant.precision else "P",
            markersize=5,
            linewidth=1,
        )
    sizes = [variant.bytes for variant in trial.frontier]
    reached = [variant.judged.value for variant in trial.frontier]
    ax.step(sizes, reached, where="post", color=GREY, linewidth=0.7, zorder=1)
    handles = [
        *(Line2D([], [], color=colour_of(place), linewidth=4) for place in range(len(families))),
        *(Line2D([], [], color=GREY, marker=marker_of(p), ls="") for p in range(len(precisions))),
        ax.axhline(target, color=GREY, linewidth=0.8, linestyle="--", zorder=1),
    ]
    names = [*families, *precisions, f"the target, {100 * target:g}%"]
    if (best := trial.best) is not None:
        handles += ax.plot(best.bytes, best.judged.value, "ko", markersize=13, fillstyle="none")
        names.append(f"chosen: {plain(best.name, 28)}")
    within = "" if shortlist is None else f", in a shortlist of {shortlist:,}"
    measure = f"recall of the {k:,} nearest"
    if aim in TITLES:
        measure = f"share of the full vectors' {TITLES[aim]}@{k}"
    ax.set_xscale("log", base=2)
    ax.set(
        xlabel="bytes for each vector",
        ylabel=measure + within,
        ylim=(0, max([1, *reached]) + 0.04),
    )
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.0f}"))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.grid(alpha=0.2)
    legend(ax, handles, names, below=True)
    return ax
