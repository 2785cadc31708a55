"""What checkpoint-2-search.npz, checkpoint-3.npz and vectors-1.npz were made from."""

import numpy as np

POINTS, ASKED = np.split((np.arange(1, 1281).reshape(160, 8) ** 3 * 7919) % 10_007 / 10_007, [60])
SEARCH = {
    "metric": "cosine",
    "embedding_metric": "cosine",
    "queries": (ASKED, ASKED[:, :4]),
    "controls": True,
}
