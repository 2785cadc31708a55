"""What the stored searches, their checkpoints and the small vectors were made from."""

import numpy as np

POINTS, ASKED = np.split((np.arange(1, 1281).reshape(160, 8) ** 3 * 7919) % 10_007 / 10_007, [60])
SEARCH = {
    "metric": "cosine",
    "embedding_metric": "cosine",
    "queries": (ASKED, ASKED[:, :4]),
    "controls": True,
}
