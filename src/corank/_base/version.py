__version__ = "0.3.0"
JSON_VERSION = 1  # of everything that --json prints
