"""How do the layers, checkpoints or models of a network differ? `corank.compare_layers` says.

run.py, command.py        the function and the command
inputs.py                 files, a dict or a stack -> one space for each layer, with matching rows
neighbours.py             what follows from each layer's nearest neighbours
products.py               what follows from the products of its columns: CKA and the effective rank
result.py, sentences.py   `Layers`, and its verdict
figures.py                the similarities, and each measure over the layers
"""
