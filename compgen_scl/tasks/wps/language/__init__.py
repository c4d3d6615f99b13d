"""From typed text to tokens, quantities and names. Both readers start from these."""
