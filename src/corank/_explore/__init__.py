"""Make maps and compare them: `explore` for one data set, and `benchmark` for several.

run.py, benchmark.py, command.py   the two functions, and their commands
plan.py, worker.py                 which runs to make, and the process that makes one

cells.py, in_anndata.py            the components of cells that are reduced, and `key_added`
seeds.py, choice.py                what a seed changes, and the rule that recommends a map
code.py                            the lines that make a map again
result.py, sentences.py, folder.py `Exploration`, its words and its files

data_set.py, finished_maps.py      what a benchmark scores: its own runs, and other tools' maps
benchmark_result.py, figures.py    `Benchmark` and its figures
benchmark_folder.py                the runs that a benchmark keeps
"""
