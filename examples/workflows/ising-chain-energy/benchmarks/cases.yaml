# The bounds hold for other seeds too; they are not fitted to these. A measured energy can fall
# below the true one, so they limit the error on both sides.
cases:
  - name: critical-4
    input_file: examples/critical_4.json
    seed: 1
    expect: {max_abs_error: 0.12}

  - name: disordered-6
    input_file: examples/disordered_6.json
    seed: 2
    expect: {max_abs_error: 0.15}

  - name: critical-4-with-noise
    input_file: examples/critical_4.json
    params: {layers: 2}
    seed: 3
    target: fake:fez
    expect: {max_abs_error: 0.25, min_fidelity: 0.98, max_two_qubit_gates: 12}
