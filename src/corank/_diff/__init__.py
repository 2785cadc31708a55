"""What did a new model change, and is it better?

run.py, command.py   the function with its result, and the command
upgrade.py           each judged query's nDCG under both models
sentences.py         the verdict, the lists of rows, and the figure
"""
