"""MultiscaleEmbedding. docs/maps.md describes its stages."""
