__version__ = "0.4.0"
JSON_VERSION = 1  # of everything that --json prints
