"""MultiscaleEmbedding. docs/reducing.md describes its two stages."""

__all__: list[str] = []
