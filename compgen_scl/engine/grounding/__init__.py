"""From rules and the facts that could hold to a circuit."""
