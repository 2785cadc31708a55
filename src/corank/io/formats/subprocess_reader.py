"""Some damage makes a compiled reader crash. In a process of its own, that is only an error."""

import subprocess
import sys


def run_in_subprocess(script: str, *arguments: str, given: bytes = b"") -> bytes:
    """What the script prints, with `given` on its standard input."""
    command = [sys.executable, "-P", "-c", script, *arguments]
    done = subprocess.run(command, input=given, capture_output=True)
    if done.returncode:
        last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise ValueError(last_line or "its reader crashed")
    return done.stdout
