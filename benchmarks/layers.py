"""compare_layers on 12 large layers, beside a peer that holds N x N. See docs/layers.md."""

import argparse
from functools import partial

import numpy as np
from harness import describe_machine, measure, row, table

import corank


def network(n_layers, n, width):
    """Each layer bends the one before a little, and turns it."""
    rng = np.random.default_rng(0)
    stack = np.empty((n_layers, n, width), np.float32)
    turn = (rng.normal(size=(width, width)) / width**0.5).astype(np.float32)
    stack[0] = np.tanh(rng.standard_normal((n, 40), np.float32) @ turn[:40] * 4) + 0.5
    for layer in range(1, n_layers):
        stack[layer] = stack[layer - 1] + 0.4 * np.tanh(stack[layer - 1] @ np.roll(turn, layer, 0))
    return (stack,)


def ours(stack):
    return corank.compare_layers(stack, progress=False).similarity("neighbours").iloc[0, 1]


def with_squares(stack):
    """The neighbours alone, as the field's own code finds them."""
    lists = []
    for layer in stack:
        centred = layer - layer.mean(axis=0)
        squares = centred @ centred.T
        squares -= squares.diagonal() / 2
        np.fill_diagonal(squares, -np.inf)
        lists.append(
            np.vstack(
                [np.argpartition(x, -10)[:, -10:].copy() for x in np.array_split(squares, 20)]
            )
        )
    return np.mean(lists[0][:, :, None] == lists[1][:, None]) * 10


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000)
    options = parser.parse_args()
    describe_machine()
    load = partial(network, 12, options.rows, 768)
    given = 12 * options.rows * 768 * 4 / 1e6
    table(
        f"12 layers of {options.rows:,} x 768", ["", "seconds", "MB beside the input", "first two"]
    )
    for name, function in {"corank, all measures": ours, "N x N, neighbours": with_squares}.items():
        seconds, megabytes, shared = measure(function, load, warm_rows=0)
        row(name, f"{seconds:.0f}", f"{megabytes - given:.0f}", f"{shared:.4f}")


if __name__ == "__main__":
    main()
