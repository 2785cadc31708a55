"""Criteria over the neighbourhood size."""

from collections.abc import Callable

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from corank._assess.record import Assessed, Record, only_scores, record_of
from corank._assess.scores import PCA, Scores
from corank._core.checks import TARGET, share
from corank._core.errors import InputError
from corank._show.curve import Curve, draw_curve, label_curve_axes
from corank._show.figures import COLOURS, GREY, axes, colour_of, legend, marker_of, plain


def curve(
    source: Assessed | Curve, name: str = "r_nx", *, controls: bool = True, ax: Axes | None = None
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
    if isinstance(source, Curve):
        return source.plot(ax=ax)
    ax = axes(ax)
    record = record_of(source)
    known = record.first.curve_names
    if name not in (*known, *record.first.undecided):
        raise InputError(f"There is no curve {name!r}. The names are: {', '.join(known)}.")
    detail = _with_area if name == "r_nx" else lambda _: ""
    return label_curve_axes(
        ax, _draw_all(ax, record, lambda scores: scores[name], detail, controls=controls), name
    )


def r_nx(result: Assessed, *, controls: bool = True, ax: Axes | None = None) -> Axes:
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


def balance(result: Assessed, *, controls: bool = False, ax: Axes | None = None) -> Axes:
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
    result: Assessed,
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
    label_curve_axes(ax, min(largest, 10 * needed), "")
    ax.axhline(target, color=GREY, linewidth=0.8, zorder=1)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set(
        xlabel="length of the shortlist",
        ylabel=f"share of the true {k or record.run.k[0]:,} nearest",
        ylim=(0, 1.02),
    )
    return ax


def shares(result: Assessed, *, ax: Axes | None = None) -> Axes:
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
    lines = [draw_curve(ax, one, colour, linestyle=style) for one, colour, style in parts.values()]
    label_curve_axes(ax, scores["q_nx"].k[-1], "").set(
        ylabel="share of the K nearest", ylim=(0, 1.02)
    )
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
    """Draw each embedding's curve and any controls', and return the largest K.

    A shuffled control has its map's colour.
    """
    lines = []
    labels = []
    drawn: set[str] = set()
    baselines = []
    for place, (name, scores) in enumerate(record.embeddings.items()):
        colour = colour_of(place)
        marker = marker_of(place)
        # Shapes tell the lines apart without colour.
        every = (0.02 * place % 0.16, 0.16)
        lines.append(
            draw_curve(ax, pick(scores), colour, marker=marker, markevery=every, markersize=4.5)
        )
        whence = f" of {plain(record.source_name(scores), 24)}" if record.parts else ""
        labels.append(plain(name, 30) + whence + detail(scores))
        baselines += [
            (kind, control, colour) for kind in scores.controls if (control := scores.control(kind))
        ]
    titles = {id(control): name for name, control in record.controls.items()}
    many = len(lines) > 2
    for kind, control, colour in sorted(baselines, key=lambda entry: entry[0]) if controls else ():
        if (name := titles[id(control)]) in drawn:
            continue
        style = (0, (4, 2, *[1, 2] * len(drawn))) if kind == PCA else ":"  # PCA's come first
        line = draw_curve(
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
