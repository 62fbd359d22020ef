schema_version: 1
name: ising-chain-energy
version: 1.0.0
family: simulation
summary: Measures the ground-state energy of an Ising chain in a transverse field.
license: Apache-2.0
tags: [vqe, readout-mitigation]
entrypoint: src.workflow:IsingChainEnergy

inputs:
  schema: schemas/input.json
  examples: [examples/critical_4.json, examples/disordered_6.json]
outputs:
  schema: schemas/output.json

parameters:
  - {name: layers, type: int, default: 3, min: 1, max: 6, description: Layers of the ansatz.}
  - {name: shots, type: int, default: 8000, min: 100, max: 100000, description: For each basis.}
  - name: correct_readout
    type: bool
    default: true
    description: Whether to undo the readout errors that the target reports.

objective: {label: Energy}
metric:
  kind: relative_error
  tolerance: 0.02
  note: The error bar covers shot noise only, not gate errors or the limits of the ansatz.

methods:
  - id: vqe
    role: quantum
    title: VQE with readout mitigation
    what: Trains a circuit locally, and measures its energy on the target in two bases.
    limit: Gate errors are not corrected, and raise the energy as layers are added.
  - id: exact
    role: reference
    title: Exact diagonalization
    what: Finds the lowest eigenvalue of the whole Hamiltonian.
    limit: Each further spin doubles the matrix's side.
  - id: mean-field
    role: classical
    title: Mean field
    what: Seeks the lowest energy among states without entanglement.
    limit: Worst where couplings and fields are about equally strong.

envelope: {max_qubits: 10, max_variables: 10, notes: each spin takes one qubit}
targets: {simulators: [cpu], qpu: [ibm]}
resources: {timeout_s: 600}
