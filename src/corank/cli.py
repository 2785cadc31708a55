"""The `corank` command. Each feature's `command.py` parses, calls the library and prints.

Nothing heavy is imported before a command runs, so that help and completion answer at once.
"""

import gc

import click

from corank._assess.command import assess
from corank._assess.other_commands import demo, report
from corank._clusters.command import clusters
from corank._core import __version__
from corank._diff.command import diff
from corank._explore.command import benchmark, explore
from corank._integration.command import integration
from corank._layers.command import layers
from corank._show.inspect import inspect
from corank._show.terminal import Commands
from corank._shrink.command import shrink
from corank.dimension.command import dimension
from corank.reduce.command import reduce

__all__: list[str] = []
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


@click.group(
    cls=Commands,
    commands=[
        assess,
        benchmark,
        clusters,
        demo,
        diff,
        dimension,
        explore,
        inspect,
        integration,
        layers,
        reduce,
        report,
        shrink,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="corank")
def main() -> None:
    """Can I trust this embedding? Measure what it kept of the data, and what it invented."""


def run() -> None:
    """Run the command as a process of its own."""
    # Imports and compiling make millions of objects that live on. Searching them for cycles, again
    # and again and once more at the end, took a tenth of a short run.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        main(prog_name="corank")
    finally:
        gc.freeze()
