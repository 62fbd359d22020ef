"""The shots and device time that training takes to reach a target error."""
