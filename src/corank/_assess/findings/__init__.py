"""What ranks cannot see: a map's islands, the data's populations, and where the two disagree.

Each kind of finding is one module, with its fields, its test, its sentences and its table. It ends
in a `FindingKind`, which `find.KINDS` lists. docs/structure.md has the method.

    structure.py   what is kept of a map, and what a kind provides
    view.py        the map's side of a test; `_core.graph` has the data's
    find.py        the table of the kinds, and the search
    result.py      `corank.Structure`

Nothing here reads the run's seed or the order of the rows.
"""
