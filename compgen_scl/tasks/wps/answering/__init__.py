"""One problem's answer, with the proof that explains it."""
