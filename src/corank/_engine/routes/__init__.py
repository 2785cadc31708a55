"""The ways from distances to ranks: by sorting, and by counting."""
