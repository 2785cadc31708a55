"""MultiscaleEmbedding. docs/maps.md describes its stages."""

__all__: list[str] = []
