"""Circuits as data: their portable form, their shapes and their ideal distributions."""
