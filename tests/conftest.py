import math
import os

import pytest
from hypothesis import HealthCheck, settings

# Side by side, the workers' OpenMP threads would only wait for each other.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

pytest.register_assert_rewrite("helpers", "page_helpers")

# CORANK_EXAMPLES=3000 turns the property tests into a longer search with fresh seeds.
settings.register_profile(
    "corank",
    max_examples=int(os.environ.get("CORANK_EXAMPLES", 120)),
    derandomize="CORANK_EXAMPLES" not in os.environ,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("corank")


@pytest.fixture(autouse=True)
def with_kernels(monkeypatch):
    """Small inputs would go to plain numpy until a process has worked for a while."""
    from corank._engine import thrift

    monkeypatch.setattr(thrift, "_spent", math.inf)


@pytest.fixture
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
