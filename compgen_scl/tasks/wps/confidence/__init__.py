"""When to give no answer.

The logic nearly always finds some reading of a text, and that reading may have no rival, so a high probability proves
little. Two small logistic models are therefore fitted once a reader has been trained:

- `scope` learns from the training problems which words show that a problem is beyond the reader's logic.
- `calibration` learns from dev problems how often the reader is right, given the evidence that it reports.

A problem is answered only if both are sure enough.
"""
