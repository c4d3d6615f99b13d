"""How tasks reach either engine. Private."""
