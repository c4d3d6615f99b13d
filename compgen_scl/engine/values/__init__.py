"""What every stage shares: Scallop's types, rows and facts, arrays, errors and limits."""
