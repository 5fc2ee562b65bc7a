"""Request in, Verdict out."""
