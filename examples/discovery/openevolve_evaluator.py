from qassay.openevolve import referee

stages = referee("state_synthesis", {"target": {"kind": "w", "n_qubits": 5}})
evaluate, evaluate_stage1, evaluate_stage2, evaluate_stage3 = stages
