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
def route(request, monkeypatch):
    """Small inputs take plain numpy, as in a user's first run. The engine's tests take kernels."""
    from corank._core.engine import jit_policy

    needs_kernels = request.path.parent.name in ("engine", "run")
    monkeypatch.setattr(jit_policy, "_spent", math.inf if needs_kernels else 0.0)
    monkeypatch.setattr(jit_policy, "has_kernels", lambda: True)


@pytest.fixture
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
