"""Reads OpenQASM 2 and 3 without any framework. Start at `problem.read_problem`.

Where the standard leaves a choice, these hold:

- A type without a width has 64 bits. `float[16]` and `float[32]` round when they are stored, and
  their arithmetic has 64 bits.
- A stored integer wraps to its variable's width, in two's complement. Two `uint[n]` wrap at the
  wider one's width. Beside a literal or a signed integer, only one of 64 bits or more wraps. So
  with `uint[4] a = 15`, `a + a` is 14 and `a + 1` is 16.
- `/`, `%` and `mod` round towards 0, as in C. `-3/4` in an angle is refused, because Qiskit's
  importer rounds it down. Only `pow(1/n)` is read as a fraction.
- `angle[n]` rounds to the nearest multiple of 2π/2^n, with ties to even. Sums, negation and whole
  multiples wrap into [0, 2π), so `-a / 2` is π - a/2. Multiplying or dividing by a float gives a
  float. An `input angle` is taken to lie in [0, 2π), and wraps likewise.
- The width of an `input` that is a parameter is ignored. A gate's angles go by position, and are
  real numbers that do not wrap.
- A fractional `pow` takes the principal branch of a fixed gate, and scales the angle of a gate that
  has a single free one. Other free gates have none.
- A range includes both ends, and a negative end counts from the last element. One that selects no
  qubits or bits is refused.
- Gates and subroutines may use any global, and not only constants. Arrays go by reference.
- In a test of measured bits, a register's bit that was never assigned is 0.
- `$5` is qubit 5, and cannot be mixed with declared qubits.
- Without a version line, a file is version 2 if it has `qreg` and nothing newer.
"""
