"""The HTML report. `.report(path)` of a result is the way in.

`page` fills the templates with the sentences of `_views`, and with the data that `maps` and
`numbers` pack. The modules in `scripts/` draw that data in the browser.
"""
