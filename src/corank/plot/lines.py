"""Criteria over the neighbourhood size."""

from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from corank._base.checks import TARGET, share
from corank._base.errors import InputError
from corank._record.curve import Curve
from corank._record.scores import PCA
from corank._results.results import Assessment, _Result
from corank.plot.style import COLOURS, GREY, MARKERS, axes, legend, log_axis, named, only, plain

_SIZE_OF = "neighbourhood size K"
_TITLES = {
    "r_nx": "$R_{NX}$: neighbours kept, above chance",
    "q_nx": "$Q_{NX}$: neighbours kept",
    "b_nx": "$B_{NX}$",
    "knn_gain": "gain in neighbours of the same label",
}


def curve(
    source: _Result | Curve, name: str = "r_nx", *, controls: bool = True, ax: Axes | None = None
) -> Axes:
    """Any criterion by its name, for every embedding of a result; or one `Curve`."""
    ax = axes(ax)
    if isinstance(source, Curve):
        _draw(ax, source, COLOURS[0])
        return _finish(ax, source.k[-1], source.name)
    known = next(iter(named(source).values()))._scores.curve_names
    if name not in known:
        raise InputError(f"There is no curve {name!r}. The names are: {', '.join(known)}.")
    detail = _with_area if name == "r_nx" else lambda _: ""
    return _finish(
        ax, _draw_all(ax, source, lambda a: a._scores.curve(name), detail, controls), name
    )


def r_nx(result: _Result, *, controls: bool = True, ax: Axes | None = None) -> Axes:
    """R_NX over log K, with auc in the legend and, for a sample, 95% bands."""
    ax = curve(result, "r_nx", controls=controls, ax=ax)
    ax.set_ylim(min(ax.dataLim.y0, 0), 1.02)
    return ax


def balance(result: _Result, *, controls: bool = False, ax: Axes | None = None) -> Axes:
    """B_NX: above 0 an embedding crushes, below 0 it tears."""
    ax = curve(result, "b_nx", controls=controls, ax=ax)
    reach = 1.25 * max(abs(ax.dataLim.y0), ax.dataLim.y1, 0.05)
    ax.set_ylim(-reach, reach)
    ax.axhline(0, color="black", linewidth=0.8, zorder=1)
    ax.set_ylabel("←  tears        $B_{NX}$        crushes  →")
    return ax


def recall(
    result: _Result,
    k: int | None = None,
    *,
    target: float = TARGET,
    controls: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """The share of the true K nearest that a shortlist holds, over its length."""
    ax, target = axes(ax), share("target", target)

    def detail(a: Assessment) -> str:
        return f", {100 * target:g}% at {a.shortlist(k, target=target):,}"

    largest = _draw_all(ax, result, lambda a: a.recall(k), detail, controls)
    everyone = [*named(result).values(), *(result.controls.values() if controls else ())]
    _finish(ax, min(largest, max(10 * a.shortlist(k, target=0.99) for a in everyone)), "")
    ax.axhline(target, color=GREY, linewidth=0.8, zorder=1)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set(
        xlabel="length of the shortlist",
        ylabel=f"share of the true {k or result.k[0]:,} nearest",
        ylim=(0, 1.02),
    )
    return ax


def shares(result: _Result, *, ax: Axes | None = None) -> Axes:
    """Figure 1 of Lee and Verleysen: of the K nearest, those that stay and how they move."""
    a, ax = only(result), axes(ax)
    parts = {
        "their sum, $Q_{NX}$": (a.q_nx, "black", "-"),
        "$U_{LT}$: came nearer": (a.u_lt, COLOURS[0], "--"),
        "$U_{UT}$: went farther": (a.u_ut, COLOURS[1], "-."),
        "$U_D$: kept their rank": (a.u_d, COLOURS[2], ":"),
    }
    lines = [_draw(ax, one, colour, linestyle=style) for one, colour, style in parts.values()]
    _finish(ax, a.q_nx.k[-1], "").set(ylabel="share of the K nearest", ylim=(0, 1.02))
    legend(ax, lines, list(parts), below=True)
    return ax


def _with_area(a: Assessment) -> str:
    return "" if a.auc is None else f", auc {a.auc:.3f}"


def _draw_all(
    ax: Axes,
    result: _Result,
    pick: Callable[[Assessment], Curve],
    detail: Callable[[Assessment], str],
    controls: bool,
) -> int:
    """A shuffled control has its map's colour. Returns the largest K."""
    lines, labels, drawn = [], [], set[str]()
    baselines = []
    for place, (name, a) in enumerate(named(result).items()):
        colour, marker = COLOURS[place % len(COLOURS)], MARKERS[(place + place // 8) % len(MARKERS)]
        # Shapes tell the lines apart without colour.
        every = (0.02 * place % 0.16, 0.16)
        lines.append(_draw(ax, pick(a), colour, marker=marker, markevery=every, markersize=4.5))
        labels.append(plain(name, 30) + detail(a))
        baselines += [
            (kind, one, colour) for kind in a._scores.controls if (one := a._control(kind))
        ]
    titles = {id(one._scores): name for name, one in result.controls.items()}
    many = len(lines) > 2
    for kind, one, colour in sorted(baselines, key=lambda entry: entry[0]) if controls else ():
        if (name := titles[id(one._scores)]) in drawn:
            continue
        style = (0, (4, 2, *[1, 2] * len(drawn))) if kind == PCA else ":"  # PCA's come first
        line = _draw(ax, pick(one), GREY if kind == PCA else colour, linestyle=style, linewidth=1.2)
        drawn.add(name)
        if kind == PCA or not many:
            lines.append(line)
            labels.append(plain(name, 30) + detail(one))
    if controls and many and any(kind != PCA for kind, *_ in baselines):
        lines.append(Line2D([], [], color=GREY, linestyle=":"))
        labels.append("each, shuffled within clusters")
    legend(ax, lines, labels)
    return int(pick(a).k[-1])


def _draw(ax: Axes, one: Curve, colour: str, **style: Any) -> Line2D:
    at = one._spread_positions(1500)
    if one._band is not None:
        ax.fill_between(one.k[at], *one._bounds(at), color=colour, alpha=0.2, linewidth=0)
    if len(at) == 1:
        style |= {"marker": style.get("marker", "o"), "markevery": None}
    return ax.plot(one.k[at], one.values[at], color=colour, **{"linewidth": 1.8, **style})[0]


def _finish(ax: Axes, largest: float, name: str) -> Axes:
    label = "length of the shortlist" if name.startswith("recall") else _SIZE_OF
    ax.set(xscale="log", xlim=(1, max(largest, 2)), xlabel=label, ylabel=_TITLES.get(name, name))
    log_axis(ax.xaxis, largest)
    ax.grid(color="#e6e6e6", linewidth=0.6)
    ax.set_axisbelow(True)
    return ax
