"""The `corank` command. Each file parses, calls the library and prints.

Nothing heavy is imported before a command runs, so that help and completion answer at once.
"""

import click

from corank._base.version import __version__
from corank.cli.assess import assess
from corank.cli.benchmark import benchmark
from corank.cli.clusters import clusters
from corank.cli.demo import demo
from corank.cli.diff import diff
from corank.cli.dimension import dimension
from corank.cli.explore import explore
from corank.cli.inspect import inspect
from corank.cli.integration import integration
from corank.cli.reduce import reduce
from corank.cli.report import report
from corank.cli.shrink import shrink
from corank.cli.terminal import Commands

__all__: list[str] = []


@click.group(
    cls=Commands,
    commands=[
        *(assess, benchmark, clusters, demo, diff, dimension),
        *(explore, inspect, integration, reduce, report, shrink),
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="corank")
def main() -> None:
    """Can I trust this embedding? Measure what it kept of the data, and what it invented."""
