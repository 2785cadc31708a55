"""The one door: whatever users pass -> a `Problem`, whose spaces have the same rows.

The library and the command both come through `prepare.prepare`, in two steps:

1. `settle.settle` makes a table of each input, and decides what it holds (`kinds`, `bits`), which
   row is which (`io.alignment`), which columns are coordinates (`columns`) and the labels.
2. `prepare.as_problem` chooses the metrics, scales, and validates the numbers as spaces.

Where an input shows how it must be read, it is read so, with a note. Where it does not, that is an
error that names the choices.
"""
