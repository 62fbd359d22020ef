# Run with: qassay conjecture examples/discovery/conjecture.yaml
# With observable: preset:global_z it is refuted.
id: shallow-bricks-train
statement: Shallow brick circuits with a local cost have no barren plateau up to 64 qubits.

prediction:
  quantity: beta_upper95  # The variance goes as 2^(-beta n).
  op: "<"
  value: 0.1

test_family:
  rotation_axes: [X, Y, Z]
  rotations_per_qubit_per_layer: 2
  entangler: cz
  pattern: brick
  layers: [2, 6]
  observable: preset:zz_chain

# Only the members that satisfy this are tested.
feature_predicate:
  all:
    - {feature: two_qubit_depth, op: "<=", value: 4}
    - {feature: rotation_axis_counts.Y, op: ">", value: 0}

n_range: [8, 64]
circuits: 8
