"""The data's graph of neighbours, and the test of whether two groups have a border in it.

    study.py         which rows are tested, their graph and their coordinates
    graph.py         the mutual links
    connectivity.py  is there a gap between two groups?
    borders.py       do the two sides differ, and which relation follows from both answers?
    joining.py       joins groups while their borders are open, which gives the populations

Every tuned constant is in `tuning.py`. Nothing here reads the run's seed or the order of the rows.
docs/structure.md has the method.
"""
