"""The HTML report. `.report(path)` of a result is the way in."""

__all__: list[str] = []
