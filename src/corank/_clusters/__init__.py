"""Are my clusters real? `assess_clusters`, `separation` and `cluster_criteria`.

run.py, command.py       the function and the command
relations.py             the test of each pair, and the merging
result.py                `Clusters` and `ClusterSweep`
sentences.py, figure.py  what is said and drawn
separation.py            the same test for two groups
criteria.py              steadiness, cohesiveness and the criteria of labels
"""
