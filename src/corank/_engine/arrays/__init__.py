"""The engine again, in whole-array operations: for a GPU, and to spare a small run the compiler."""
