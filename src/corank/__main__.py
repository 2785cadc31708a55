"""`python -m corank`."""

from corank.cli import main

if __name__ == "__main__":
    main(prog_name="corank")
