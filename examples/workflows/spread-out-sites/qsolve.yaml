schema_version: 1
name: spread-out-sites
version: 1.0.0
family: optimization
summary: Chooses a given number of sites so that they lie as far apart as possible.
license: Apache-2.0
tags: [qaoa, xy-mixer, postselection]
entrypoint: src.workflow:SpreadOutSites

inputs:
  schema: schemas/input.json
  examples: [examples/ten_sites.json, examples/five_sites.json]
outputs:
  schema: schemas/output.json

parameters:
  - {name: layers, type: int, default: 2, min: 1, max: 4, description: QAOA layers.}
  - name: shots
    type: int
    default: 200
    min: 10
    max: 20000
    description: Measurements of the trained circuit. With very many, guessing finds the best too.
  - name: evaluations
    type: int
    default: 50
    min: 10
    max: 400
    description: Cost evaluations for training, which runs on the local simulator.

objective: {label: Negative total distance, decimals: 3}
metric: {kind: relative_gap}

methods:
  - id: xy-qaoa
    role: quantum
    title: QAOA with an XY mixer
    what: Moves amplitude only between choices of the right size, and keeps the best one measured.
    strength: Needs no penalty term, and a shot of the wrong size is a detected error.
    limit: Training simulates the whole state, so it is no faster than exhaustive search.
  - id: exhaustive
    role: reference
    title: Exhaustive search
    what: Tries every choice.
    strength: Always finds the optimum.
    limit: The number of choices grows exponentially.
  - id: greedy
    role: classical
    title: Greedy choice
    what: Starts with the farthest pair, then adds whichever site adds most distance.
    limit: Never takes a choice back.

envelope: {max_qubits: 12, max_variables: 12, notes: each site takes one qubit}
targets: {simulators: [cpu], qpu: [ibm]}
resources: {timeout_s: 600}
