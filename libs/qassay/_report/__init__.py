"""Results as text, HTML pages and Matplotlib figures.

Matplotlib is slow to load, so nothing imports the modules that draw until a page or a figure is
asked for.
"""
