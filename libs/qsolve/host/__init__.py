"""What a program that hosts workflows, as qassay does, needs beyond the SDK's interface.

It is not for workflows, and may change in any release. Its modules are split by what they cost to
import.
"""
