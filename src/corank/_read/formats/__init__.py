"""One file for each format. `corank.io.reading` has their table."""
