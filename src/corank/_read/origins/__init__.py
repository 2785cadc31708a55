"""What each map in a file of cells was made from. docs/files.md explains the method.

- `parts` says which parts of a file are maps, and which a map could be made from.
- `records` reads what Scanpy and Seurat recorded, and traces stored distances.
- `choice` weighs those records against the map itself, as a witness.
- `tables` turns the choices into the tables of the data and of the maps.
"""
