"""Liitiäinen's linear example: two variables mixed into five, with either reading of its noise."""

import corank

NOISES = {"variance 0.1": 0.1**0.5, "standard deviation 0.1": 0.1}


def run(seed=0):
    return {
        name: corank.intrinsic_dimension(
            corank.datasets.linear_example(noise=noise, seed=seed).points
        )
        for name, noise in NOISES.items()
    }


if __name__ == "__main__":
    for name, found in run().items():
        print(f"Noise of {name}. Eigenvalues: {found.spectrum.round(3)}\n\n{found}\n")
