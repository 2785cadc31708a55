"""`python -m corank`."""

from corank.cli import run

if __name__ == "__main__":
    run()
