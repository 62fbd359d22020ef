"""The analyses that a job can run. The command's help lists them, so this is quick to import."""

ALL_ANALYSES = ("gradients", "scaling", "lie", "expressibility", "entanglement", "landscape")
