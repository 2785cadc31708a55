"""The metric of each input whose metric the user did not name."""

from corank._base.checks import is_chosen
from corank._base.errors import InputError
from corank._base.text import count, quoted
from corank._inputs.given import Input, Kind
from corank._spaces.metrics import MetricLike, find_metric, metric_names
from corank._spaces.spaces import MAP_DIMENSIONS

# Smaller vectors are searched under these as the originals are. An ordination under any other
# metric, such as Bray-Curtis, is made to be Euclidean.
_OF_SEARCH = ("cosine", "dot", "correlation", "manhattan")
_FEWEST_FOR_SEARCH = 16  # columns


def metric_of_data(data: Input) -> MetricLike:
    """The user's choice, or else the one that the file notes."""
    noted = data.table.noted_metric
    if is_chosen(data.metric) or noted is None:
        return data.metric
    if noted not in metric_names():
        raise InputError(
            f"{data.table.source}: its neighbours were found under the metric {quoted(noted)}, "
            "which corank does not have. Choose the nearest with --metric (metric=)."
        )
    return noted


def metric_of_embedding(embedding: Input, data: Input) -> tuple[MetricLike, str | None]:
    """And a sentence, where the choice is not obvious."""
    if is_chosen(embedding.metric) or {embedding.kind, data.kind} != {Kind.POINTS}:
        return embedding.metric, None
    ours, theirs = (find_metric(metric).name for metric in (embedding.metric, metric_of_data(data)))
    if theirs not in _OF_SEARCH or ours == theirs:
        return embedding.metric, None
    width, data_width = ((one.table.shape[1:] or (1,))[0] for one in (embedding, data))
    flag = "(--embedding-metric chooses otherwise)"
    if width > 1 and width >= min(_FEWEST_FOR_SEARCH, data_width):
        return theirs, f"Like the data, {embedding.title} is ranked under {theirs} {flag}."
    if width <= MAP_DIMENSIONS:
        return embedding.metric, None
    note = f"With {count(width, 'column')}, {embedding.title} is ranked under {ours} {flag}."
    return embedding.metric, note
