"""What ranks cannot see: a map's islands, the data's populations, and where the two disagree."""
