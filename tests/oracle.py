"""The definitions of docs/criteria.md, written literally. It shares no code with the package."""

from fractions import Fraction

import numpy as np


def in_feature_order(term, X):
    total = np.zeros((len(X), len(X)))
    for column in X.T:
        total = total + term(column[:, None], column[None, :])
    return total


def distances(X, metric="euclidean"):
    X = np.array(X, np.float64, order="C").reshape(len(X), -1)
    if metric == "euclidean":
        return in_feature_order(lambda a, b: (a - b) * (a - b), X)
    if metric == "manhattan":
        return in_feature_order(lambda a, b: abs(a - b), X)
    if metric == "dot":
        return -in_feature_order(np.multiply, X)
    if metric == "bits":
        return distances(np.unpackbits(X.astype(int).astype(np.uint8), axis=1), "manhattan")
    if metric == "correlation":
        return distances(X - X.mean(axis=1, keepdims=True), "cosine")
    assert metric == "cosine"
    products = in_feature_order(np.multiply, X)
    norms = np.sqrt(np.diag(products))
    return 1 - np.clip(products / np.outer(norms, norms), -1, 1)


def ranks(D):
    D = np.array(D, np.float64)
    np.fill_diagonal(D, -np.inf)
    return np.argsort(np.argsort(D, axis=1, kind="stable"), axis=1)


def count_ties(D, up_to=None):
    rows = np.sort(D[~np.eye(len(D), dtype=bool)].reshape(len(D), -1), axis=1)[:, :up_to]
    return int((rows[:, 1:] == rows[:, :-1]).sum())


class Oracle:
    """`rows` limits the means to some points, each still ranked against all."""

    def __init__(self, data_distances, embedding_distances, rows=None):
        self.distances = data_distances, embedding_distances
        self.N = N = len(data_distances)
        rows = np.arange(N) if rows is None else rows
        self.M = len(rows)
        self.rho, self.r = ranks(data_distances)[rows], ranks(embedding_distances)[rows]
        self.count()

    def count(self):
        N = self.N
        q = np.zeros((N, N), np.int64)
        np.add.at(q, (self.rho, self.r), 1)
        self.q = q[1:, 1:]
        self.k, self.l = np.meshgrid(np.arange(1.0, N), np.arange(1.0, N), indexing="ij")

    @classmethod
    def of(cls, X, Y, metric="euclidean", embedding_metric="euclidean", rows=None):
        return cls(distances(X, metric), distances(Y, embedding_metric), rows)

    @classmethod
    def of_queries(cls, X, Y, Qx, Qy, metric="euclidean", embedding_metric="euclidean"):
        """Each query ranks all N points, from 1 to N; the formulas then read N + 1 for N."""
        oracle, N = cls.__new__(cls), len(X)
        oracle.N, oracle.M = N + 1, len(Qx)
        both = (
            distances(np.r_[points, queries], name)[N:, :N]
            for points, queries, name in ((X, Qx, metric), (Y, Qy, embedding_metric))
        )
        oracle.rho, oracle.r = (
            np.c_[np.zeros(len(D), int), np.argsort(np.argsort(D, kind="stable")) + 1] for D in both
        )
        oracle.count()
        return oracle

    def sum(self, where, weight=1):
        return (self.q * weight)[where].sum()

    def worst(self, K):
        N = self.N
        return K * (2 * N - 3 * K - 1) if 2 * K < N else (N - K) * (N - K - 1)

    def at(self, K):
        N, M, k, l = self.N, self.M, self.k, self.l
        H = M * sum(abs(N - 2 * j) / j for j in range(1, K + 1))
        values = {
            "mrre_intrusion": self.sum(l <= K, abs(k - l) / l) / H,
            "mrre_extrusion": self.sum(k <= K, abs(k - l) / k) / H,
            "q_nx": self.sum((k <= K) & (l <= K)) / (K * M),
            "u_lt": self.sum((l < k) & (k <= K)) / (K * M),
            "u_ut": self.sum((k < l) & (l <= K)) / (K * M),
            "u_d": self.sum((k == l) & (k <= K)) / (K * M),
        }
        values["lcmc"] = values["q_nx"] - K / (N - 1)
        values["b_nx"] = values["u_ut"] - values["u_lt"]
        if K <= N - 2:
            G = M * self.worst(K)
            values["trustworthiness"] = 1 - 2 / G * self.sum((k > K) & (l <= K), k - K)
            values["continuity"] = 1 - 2 / G * self.sum((k <= K) & (l > K), l - K)
            values["r_nx"] = ((N - 1) * values["q_nx"] - K) / (N - 1 - K)
        return values

    def weighted(self, K, v, w):
        k, l = self.k, self.l
        C = self.M * sum(max(0, self.N - 2 * j) ** v / j**w for j in range(1, K + 1))
        return (
            self.sum((l <= K) & (k > l), abs(k - l) ** v / l**w) / C,
            self.sum((k <= K) & (l > k), abs(k - l) ** v / k**w) / C,
        )

    def blocks(self, K):
        q = self.q
        return q[:K, :K].sum(), q[K:, :K].sum(), q[:K, K:].sum(), q[K:, K:].sum()

    def recall(self, K):
        return self.q[:K].sum(axis=0).cumsum() / (K * self.M)

    def point_auc(self):
        N, Ks = self.N, np.arange(1, self.N - 1)
        entry = np.sort(np.maximum(self.rho, self.r), axis=1)[:, 1:]
        q_nx = np.array([np.searchsorted(row, Ks, side="right") for row in entry]) / Ks
        return (((N - 1) * q_nx - Ks) / (N - 1 - Ks) / Ks).sum(axis=1) / (1 / Ks).sum()

    def pointwise(self, K):
        rho, r = self.rho, self.r
        return {
            "q_nx": ((rho > 0) & (rho <= K) & (r <= K)).sum(axis=1) / K,
            "trustworthiness": 1 - 2 * ((rho - K) * ((rho > K) & (r <= K))).sum(1) / self.worst(K),
            "continuity": 1 - 2 * ((r - K) * ((r > K) & (rho <= K))).sum(1) / self.worst(K),
        }

    def scalars(self):
        N, Ks = self.N, range(1, self.N)
        kept = self.q.cumsum(0).cumsum(1).diagonal().tolist()
        q_nx = [Fraction(kept[K - 1], K * self.M) for K in Ks]
        lcmc = [q_nx[K - 1] - Fraction(K, N - 1) for K in Ks]
        k_max = lcmc.index(max(lcmc)) + 1
        area = sum(float(((N - 1) * q_nx[K - 1] - K) / (N - 1 - K)) / K for K in Ks[:-1])
        return {
            "auc": area / sum(1 / K for K in Ks[:-1]),
            "k_max": k_max,
            "q_local": np.mean([float(x) for x in q_nx[:k_max]]),
            "q_global": np.mean([float(x) for x in q_nx[k_max - 1 :]]),
        }
