"""Make maps and compare them: `explore` for one data set, and `benchmark` for several.

run.py, benchmark.py, command.py   the two functions, and their commands
plan.py, worker.py                 which runs to make, and the process that makes one
seeds.py                           merit, and what a seed changes
result.py, sentences.py            `Exploration`
benchmark_result.py, tradeoff.py   `Benchmark` and its figure
benchmark_folder.py                the runs that a benchmark keeps
"""
