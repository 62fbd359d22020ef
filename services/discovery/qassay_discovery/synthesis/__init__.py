"""The config, score and audit that `state_synthesis` and `unitary_synthesis` share.

A target is the first k columns of a unitary: one for a state, and all for a gate. A circuit whose
first k columns are V has the fidelity |Tr(T†V)|² / k² to the target T, whatever its global phase.
"""
