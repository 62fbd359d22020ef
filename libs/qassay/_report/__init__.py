"""Assembles a whole result's text, page and figures from the parts that each analysis gives.

Matplotlib and Jinja are slow to load, so `pages` is imported only when something is drawn.
"""
