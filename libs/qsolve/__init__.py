"""An independent implementation of the Qsolve workflow SDK."""
