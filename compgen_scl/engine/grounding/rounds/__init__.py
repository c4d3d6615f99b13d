"""Run the small rounds of a recursion without returning to Python between them.

A round costs Python some tens of microseconds for each rule, however few rows it finds. That is all the time of a
recursion that walks along a chain. So `tape.py` writes a stratum's stages down as numbers, and the kernel in
`interpreter.py` runs them round after round, with the same kernels that the stages call and so with the same result.

The kernel takes only the plain case. Until a rule's last stage, running it changes nothing that lasts, so the kernel
can hand any rule back to Python: one with too many rows, a full table, an overflow, a limit in sight or a plan that is
not on the tape. Python finishes that round as usual, and the kernel may then take over again.
"""
