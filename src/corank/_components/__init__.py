"""How many principal components are signal. `corank.choose_components` is the way in.

run.py        the function, stage by stage
recipe.py     which genes the file's own PCA took, and how it scaled them
centred.py    a centred table that stays sparse, and the components of some of its columns
held_out.py   how well the neighbours at each width predict the columns that were held out
result.py     `Components`, and its sentences
beside.py     both it and the dimension, as `corank dimension` shows them
"""
