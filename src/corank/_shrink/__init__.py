"""How small can my vectors be? `shrink` tries smaller forms against one ranking of the data.

run.py, command.py    the function and the command
trials.py             the measuring of each form
codec.py              what a form is: a `Recipe` of corank's, a FAISS `Quantiser`, or the user's
alignment.py          axes of their own for the queries, where the vectors share a large mean
result.py, figure.py  `Shrinkage`, with its sentences and its figure
small_vectors.py      the chosen codes, and their file
"""
