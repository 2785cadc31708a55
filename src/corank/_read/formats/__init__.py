"""One file for each format. `reading.FORMATS` is their table."""
