"""Criteria over the neighbourhood size."""

from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from corank._base.checks import TARGET, share
from corank._base.errors import InputError
from corank._measures.criteria import CRITERIA
from corank._record.curve import Curve, bounds, has_intervals, spread_positions
from corank._record.record import Record, Source, only_scores, record_of
from corank._record.scores import PCA, Scores
from corank.plot.style import COLOURS, GREY, axes, colour_of, legend, log_axis, marker_of, plain

_SIZE_OF = "neighbourhood size K"


def curve(
    source: Source | Curve, name: str = "r_nx", *, controls: bool = True, ax: Axes | None = None
) -> Axes:
    """Any criterion by its name, for every embedding of a result; or one `Curve`.

    Parameters
    ----------
    source
        What `assess` or `compare` returns, or one `Curve`.
    name
        The criterion.
    controls
        Whether to draw the controls too.
    ax
        Where to draw; a new figure by default.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import corank
    >>> X = corank.datasets.sphere(100).points
    >>> corank.plot.curve(corank.assess(X, X[:, :2]), "continuity").get_xlabel()
    'neighbourhood size K'
    """
    ax = axes(ax)
    if isinstance(source, Curve):
        _draw(ax, source, COLOURS[0])
        return _finish(ax, source.k[-1], source.name)
    record = record_of(source)
    known = record.first.curve_names
    if name not in (*known, *record.first.undecided):
        raise InputError(f"There is no curve {name!r}. The names are: {', '.join(known)}.")
    detail = _with_area if name == "r_nx" else lambda _: ""
    return _finish(
        ax, _draw_all(ax, record, lambda scores: scores[name], detail, controls=controls), name
    )


def r_nx(result: Source, *, controls: bool = True, ax: Axes | None = None) -> Axes:
    """R_NX over log K, with auc in the legend and, for a sample, 95% bands.

    Parameters
    ----------
    result
        What `assess` or `compare` returns.
    controls
        Whether to draw the controls too.
    ax
        Where to draw; a new figure by default.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import corank
    >>> X = corank.datasets.sphere(100).points
    >>> corank.plot.r_nx(corank.assess(X, X[:, :2])).get_xlabel()
    'neighbourhood size K'
    """
    ax = curve(result, "r_nx", controls=controls, ax=ax)
    ax.set_ylim(min(ax.dataLim.y0, 0), 1.02)
    return ax


def balance(result: Source, *, controls: bool = False, ax: Axes | None = None) -> Axes:
    """B_NX: above 0 an embedding crushes, below 0 it tears.

    Parameters
    ----------
    result
        What `assess` or `compare` returns.
    controls
        Whether to draw the controls too.
    ax
        Where to draw; a new figure by default.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import corank
    >>> X = corank.datasets.sphere(100).points
    >>> corank.plot.balance(corank.assess(X, X[:, :2])).get_xlabel()
    'neighbourhood size K'
    """
    ax = curve(result, "b_nx", controls=controls, ax=ax)
    reach = 1.25 * max(abs(ax.dataLim.y0), ax.dataLim.y1, 0.05)
    ax.set_ylim(-reach, reach)
    ax.axhline(0, color="black", linewidth=0.8, zorder=1)
    ax.set_ylabel("←  tears        $B_{NX}$        crushes  →")
    return ax


def recall(
    result: Source,
    k: int | None = None,
    *,
    target: float = TARGET,
    controls: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """The share of the true K nearest that a shortlist holds, over its length.

    Parameters
    ----------
    result
        What `assess` or `compare` returns.
    k
        One of the run's K; the first by default.
    target
        The recall that is marked.
    controls
        Whether to draw the controls too.
    ax
        Where to draw; a new figure by default.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import corank
    >>> X = corank.datasets.sphere(100).points
    >>> corank.plot.recall(corank.assess(X, X[:, :2])).get_xlabel()
    'length of the shortlist'
    """
    record = record_of(result)
    ax = axes(ax)
    target = share("target", target)

    def detail(scores: Scores) -> str:
        length = scores.shortlist(k, target=target)
        return "" if length is None else f", {100 * target:g}% at {length:,}"

    largest = _draw_all(ax, record, lambda scores: scores.recall(k), detail, controls=controls)
    everyone = [*record.embeddings.values(), *(record.controls.values() if controls else ())]
    needed = max(scores.shortlist(k, target=0.99) or largest for scores in everyone)
    _finish(ax, min(largest, 10 * needed), "")
    ax.axhline(target, color=GREY, linewidth=0.8, zorder=1)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set(
        xlabel="length of the shortlist",
        ylabel=f"share of the true {k or record.run.k[0]:,} nearest",
        ylim=(0, 1.02),
    )
    return ax


def shares(result: Source, *, ax: Axes | None = None) -> Axes:
    """Figure 1 of Lee and Verleysen: of the K nearest, those that stay and how they move.

    Parameters
    ----------
    result
        An assessment, or a comparison of one embedding.
    ax
        Where to draw; a new figure by default.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import corank
    >>> X = corank.datasets.sphere(100).points
    >>> corank.plot.shares(corank.assess(X, X[:, :2])).get_xlabel()
    'neighbourhood size K'
    """
    scores = only_scores(result)
    ax = axes(ax)
    parts = {
        "their sum, $Q_{NX}$": (scores["q_nx"], "black", "-"),
        "$U_{LT}$: came nearer": (scores["u_lt"], COLOURS[0], "--"),
        "$U_{UT}$: went farther": (scores["u_ut"], COLOURS[1], "-."),
        "$U_D$: kept their rank": (scores["u_d"], COLOURS[2], ":"),
    }
    lines = [_draw(ax, one, colour, linestyle=style) for one, colour, style in parts.values()]
    _finish(ax, scores["q_nx"].k[-1], "").set(ylabel="share of the K nearest", ylim=(0, 1.02))
    legend(ax, lines, list(parts), below=True)
    return ax


def _with_area(scores: Scores) -> str:
    return "" if scores.auc is None else f", auc {scores.auc:.3f}"


def _draw_all(
    ax: Axes,
    record: Record,
    pick: Callable[[Scores], Curve],
    detail: Callable[[Scores], str],
    *,
    controls: bool,
) -> int:
    """A shuffled control has its map's colour. Returns the largest K."""
    lines = []
    labels = []
    drawn = set[str]()
    baselines = []
    for place, (name, scores) in enumerate(record.embeddings.items()):
        colour = colour_of(place)
        marker = marker_of(place)
        # Shapes tell the lines apart without colour.
        every = (0.02 * place % 0.16, 0.16)
        lines.append(
            _draw(ax, pick(scores), colour, marker=marker, markevery=every, markersize=4.5)
        )
        labels.append(plain(name, 30) + detail(scores))
        baselines += [
            (kind, control, colour) for kind in scores.controls if (control := scores.control(kind))
        ]
    titles = {id(control): name for name, control in record.controls.items()}
    many = len(lines) > 2
    for kind, control, colour in sorted(baselines, key=lambda entry: entry[0]) if controls else ():
        if (name := titles[id(control)]) in drawn:
            continue
        style = (0, (4, 2, *[1, 2] * len(drawn))) if kind == PCA else ":"  # PCA's come first
        line = _draw(
            ax, pick(control), GREY if kind == PCA else colour, linestyle=style, linewidth=1.2
        )
        drawn.add(name)
        if kind == PCA or not many:
            lines.append(line)
            labels.append(plain(name, 30) + detail(control))
    if controls and many and any(kind != PCA for kind, *_ in baselines):
        lines.append(Line2D([], [], color=GREY, linestyle=":"))
        labels.append("each, shuffled within clusters")
    legend(ax, lines, labels)
    return max(int(pick(scores).k[-1]) for scores in record.embeddings.values())


def _draw(ax: Axes, line: Curve, colour: str, **style: Any) -> Line2D:
    at = spread_positions(line, 1500)
    if has_intervals(line):
        ax.fill_between(line.k[at], *bounds(line, at), color=colour, alpha=0.2, linewidth=0)
    if len(at) == 1:
        style |= {"marker": style.get("marker", "o"), "markevery": None}
    return ax.plot(line.k[at], line.values[at], color=colour, **{"linewidth": 1.8, **style})[0]


def _finish(ax: Axes, largest: float, name: str) -> Axes:
    label = "length of the shortlist" if name.startswith("recall") else _SIZE_OF
    title = (CRITERIA[name].axis or name) if name in CRITERIA else name
    ax.set(xscale="log", xlim=(1, max(largest, 2)), xlabel=label, ylabel=title)
    log_axis(ax.xaxis, largest)
    ax.grid(color="#e6e6e6", linewidth=0.6)
    ax.set_axisbelow(True)
    return ax
