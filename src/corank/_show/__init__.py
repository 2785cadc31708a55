"""What all results and commands share. Nothing is measured here.

result.py                  the one face: a list of sections -> text and HTML
page.py, templates/        the frame of a report
tables.py, curve.py        tables for a paper, and `corank.Curve`
figures.py                 the style of the figures
outputs.py, ledger.py      writing files, without replacing what is the user's
own_entries.py             likewise for the entries of an AnnData
flags.py, terminal.py      the flags that commands share, and how they print and end
inspect.py                 `corank inspect`
"""
