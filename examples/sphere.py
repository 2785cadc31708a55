"""Lee and Verleysen's experiment: on a noisy sphere, Sammon's mapping crushes and CCA tears."""

import corank


def run(seed=0):
    X = corank.datasets.sphere(1000, noise=0.05, seed=seed).points
    sammon, cca = corank.reduce.Sammon(random_state=seed), corank.reduce.CCA(random_state=seed)
    maps = {"Sammon": sammon.fit_transform(X), "CCA": cca.fit_transform(X)}
    return corank.compare(X, maps, k=[10, 100]), sammon.stress_


if __name__ == "__main__":
    comparison, stress = run()
    print(comparison, f"\n\nSammon's stress: {stress:.4f}\n")
    shares = comparison.to_frame()[["u_lt", "u_ut", "u_d", "q_nx"]]
    print(shares.query("k in [10, 30, 100, 300]").round(2))
