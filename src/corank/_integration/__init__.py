"""Did the batch correction work?

run.py, command.py    the function and the command
measures.py           what is measured of each correction, on one sample of the rows
joins.py              groups of different batches that a correction joins
judging.py            the scores, whether those joins are right or wrong, and the winner
result.py, figure.py  what is said and drawn
"""
