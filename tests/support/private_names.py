"""Every name that qassay uses or replaces in another library, and that the library may change.

Any release may drop one, so pyproject.toml caps each of these libraries. The workflow SDK's and
the engine's names are here too, to keep one list.

A name is written `module:attribute.attribute`. A part that ends in `(...)` is called, for an
attribute that only instances have.
"""

PRIVATE_NAMES: dict[str, tuple[str, ...]] = {
    "qiskit": (
        # The line tracker replaces these.
        "qiskit:QuantumCircuit(1)._data",
        "qiskit:QuantumCircuit._append",
        "qiskit:QuantumCircuit._pop_previous_instruction_in_scope",
        "qiskit.circuit.library:BlueprintCircuit._build",
        "qiskit.circuit.quantumcircuitdata:QuantumCircuitData",
        # The hooks on primitives run a job at once, and read an estimator's backend.
        "qiskit.primitives:PrimitiveJob._submit",
        "qiskit.primitives:PrimitiveJob(print)._future",
        "qiskit.primitives:PrimitiveJob(print)._function",
        "qiskit.primitives:PrimitiveJob(print)._args",
        "qiskit.primitives:PrimitiveJob(print)._kwargs",
        "qiskit.providers.fake_provider:GenericBackendV2(2)._noise_info",
        # The reader reads these.
        "qiskit.circuit:Barrier._directive",
        "qiskit.circuit:Parameter('t')._qpy_replay",
        "qiskit.circuit.library:CXGate()._open_ctrl",
        "qiskit.circuit.library:Initialize('0')._stateprep",
        "qiskit.circuit.library:StatePreparation('0')._from_int",
        "qiskit.circuit.library:StatePreparation('0')._from_label",
        "qiskit.circuit.library:StatePreparation('0')._inverse",
        # Workflows build and transpile their circuits with these.
        "qiskit.circuit.library:XGate._standard_gate",
        "qiskit.transpiler.passes:BasisTranslator(None, [])._equiv_lib",
    ),
    "qiskit-aer": (
        "qiskit_aer.primitives:EstimatorV2()._backend",
        "qiskit_aer.primitives:SamplerV2()._backend",
        # Noise is read from these.
        "qiskit_aer.primitives:Estimator()._skip_transpilation",
        "qiskit_aer.noise:NoiseModel()._custom_noise_passes",
        "qiskit_aer.noise:NoiseModel()._default_quantum_errors",
        "qiskit_aer.noise:NoiseModel()._default_readout_error",
        "qiskit_aer.noise:NoiseModel()._local_quantum_errors",
        "qiskit_aer.noise:NoiseModel()._local_readout_errors",
        "qiskit_aer.noise:RelaxationNoisePass([1], [1])._dt",
        "qiskit_aer.noise:RelaxationNoisePass([1], [1])._ops",
        "qiskit_aer.noise:RelaxationNoisePass([1], [1])._p1s",
        "qiskit_aer.noise:RelaxationNoisePass([1], [1])._t1s",
        "qiskit_aer.noise:RelaxationNoisePass([1], [1])._t2s",
        "qiskit_aer.noise:reset_error(1).to_instruction()._quantum_error",
        "qiskit_aer:AerSimulator._execute_circuits",
        "qiskit_aer:AerSimulator._execute_circuits_job",
        "qiskit_aer.backends.aer_compiler:generate_aer_config",
        "qiskit_aer.backends.backend_utils:CircuitHeader",
        "qiskit_aer.backends.controller_wrappers:AerCircuit",
    ),
    "cirq-core": (
        "cirq:Operation.__new__",
        "cirq:Simulator._can_be_in_run_prefix",
        "cirq.sim.simulator:split_into_matching_protocol_then_general",
    ),
    "pennylane": (
        "pennylane:QNode.__init__",
        "pennylane:grad(abs)._argnums",
        "pennylane:grad(abs)._forward",
        "pennylane:grad(abs)._func",
        "pennylane:jacobian(abs)._argnums",
        "pennylane:jacobian(abs)._func",
        "pennylane.workflow.qnode:execute",
        "pennylane.math:is_abstract",
        "pennylane.queuing:AnnotatedQueue.append",
    ),
    "numba": (
        "numba.core.cgutils:get_or_insert_function",
        "numba.core.codegen:get_host_cpu_features",
        "numba.core.caching:NullCache",
        "numba.core.compiler:CompileResult._rebuild",
        "numba.core.compiler:CompileResult._reduce",
        "numba.core.serialize:dumps",
        "numba.misc.appdirs:AppDirs",
        "numba.core.cpu:CPUTargetOptions._nrt",
        "numba.core.registry:cpu_target",
    ),
}
"""The names, by the package that installs them."""
