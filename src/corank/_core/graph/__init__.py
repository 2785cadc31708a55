"""What ranks cannot see: a map's islands, the data's populations, and where the two disagree.

`_run/diagnostics.py` calls `find.py`, and `separation` and `assess_clusters` call `groups.py`.
docs/structure.md has the method.

    study.py         the data's side: which rows are tested, their graph and their coordinates
    connectivity.py  is there a gap between two groups?   effect.py  do the two sides differ?
    borders.py       both measures, and the relation that follows from them
    joining.py       joins groups while their borders are open; populations.py and gaps.py use it
    view.py          the map's side: the nodes' places, and the islands that islands.py finds
    overlaps.py, junctions.py, misplaced.py, extents.py, technical.py   one kind of finding each
    damage.py        weighs the findings

Every tuned constant is in `tuning.py`. Nothing here reads the run's seed or the order of the rows.
"""
