"""What did a new model change? `run.py` has the function and its result, and `command.py` the
command. It is a run of `_assess`, in which the old model is the data and the new the embedding.
"""
