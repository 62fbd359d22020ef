"""The Repair call, which tries changes through the gradients and training analyses."""
