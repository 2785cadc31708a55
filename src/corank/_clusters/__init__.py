"""Are my clusters real? `assess_clusters`, `separation` and `cluster_criteria`.

run.py, command.py       the function and the command
relations.py             the test of each pair
merging.py, batches.py   which clusters are joined, and which may differ only by batch
sweep.py, markers.py     the best of several labellings; the genes that tell clusters apart
result.py                `Clusters` and `ClusterSweep`
sentences.py, figure.py  what is said and drawn
separation.py            the same test for two groups
criteria.py              steadiness, cohesiveness and the criteria of labels
"""
