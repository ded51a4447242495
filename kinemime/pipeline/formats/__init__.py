"""Motion files, in and out. Start at `load`, in `readers/reader_table.py`.

`readers/` parses each format. `body/` turns the skeleton or markers that a reader finds into a `Motion`. `writers/`
writes performers and robot motions, and `text/` holds the number and table parsing that both sides use.
`conformance.py` has the checks that every reader must pass.
"""
