"""One test's life outside its ranks: preparing, starting, watching, judging and cleaning up.

Every test pays for what this package imports, so psutil, subprocess and the like are imported where they are needed.
"""
