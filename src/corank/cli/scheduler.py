"""--scheduler: connect to a Dask cluster."""

import os
from typing import Any

from corank._base.errors import InputError

TIMEOUT = 15


def connect(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "--scheduler needs Dask. Install corank with its extra: corank[dask]."
        ) from None

    is_file = os.path.isfile(scheduler)
    if not is_file and ":" not in scheduler:
        raise InputError(
            f"--scheduler {scheduler} is neither a file nor an address such as tcp://host:8786."
        )
    try:
        client = Client(
            **{"scheduler_file" if is_file else "address": scheduler},
            timeout=TIMEOUT,
            set_as_default=False,
        )
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}: {error}") from None
    return client
