"""The one door: whatever users pass -> a `Problem`, whose spaces have the same rows.

Every public function states its arguments as a `Given`, and `prepare.prepare` takes three steps:

1. `opening.opened` reads paths and AnnData objects as tables, with `formats/` and `tables/`.
   In a file of cells, `origins/` finds what each map was made from.
2. `settle.settle` decides what each table holds (`kinds`), which row is which (`alignment`), which
   columns are coordinates (`columns`, `doubts`), and the labels.
3. `prepare.as_problem` chooses the metrics, scales, and validates the numbers as spaces.

Where an input shows how it must be read, it is read so, and the guess is kept as a `Note`. Where it
does not, that is an error that names the choices.
"""
