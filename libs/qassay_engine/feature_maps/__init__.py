"""The fidelity kernel of a feature map: its entries, their spread, and what it learns."""
