"""Results as HTML pages and Matplotlib figures, made from the protocol's JSON.

Nothing imports these modules until a page or a figure is asked for, as Matplotlib is slow to load.
"""
