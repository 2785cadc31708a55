"""What any package may use: errors, files, text, progress, the machine and plain linear algebra.

Nothing here knows a space, a criterion or a result.
"""
