"""One reader for every table that users bring, and the writer of those they get.

`formats` finds a schema's columns in a source, `values` and `times` parse their cells, and `read` checks the result.
"""
