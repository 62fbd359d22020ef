"""Reads a state, a matrix or a Hamiltonian, as a program or a spreadsheet saved it.

`saved` opens a file, `cells` splits its text into rows, and `arrays` or `hamiltonians` gives those
their meaning. What is no table may be one of the `formulas`, in the usual `notation`. Each raises
`ValueError` with a cause, which the caller puts into a sentence.
"""
