"""The core: typed input -> numbers. It reads no data file, guesses nothing and knows no flag.

    problem.py   the input of every feature: spaces whose rows belong together
    spaces/      points, distances and lists of neighbours, and the table of metrics
    engine/      spaces -> exact integer tallies of ranks
    measures/    tallies -> criteria and their intervals
    graph/       the graph of neighbours, and the test of a border between two groups

The other files are small tools that all parts share, such as errors, text and atomic files.
"""

__version__ = "0.5.0"
JSON_VERSION = 1  # of everything that --json prints
