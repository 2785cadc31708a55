"""The HTML report. `.report(path)` of a result is the way in.

`page` fills the templates with the sentences of `views`, with the paragraph of `methods`, and with
the data that `maps` packs. The modules in `scripts/` draw that data in the browser.
"""
