# The bounds hold for other seeds too; they are not fitted to these.
cases:
  - name: three-of-ten
    input_file: examples/ten_sites.json
    seed: 1
    expect: {max_gap: 0, min_postselection: 1}

  - name: two-of-five-with-noise
    input_file: examples/five_sites.json
    params: {layers: 1, shots: 2000}
    seed: 2
    target: fake:fez
    expect: {max_gap: 0, min_fidelity: 0.96, min_postselection: 0.65, max_two_qubit_gates: 110}
