"""From syntax trees to a checked, stratified program: one pass to a file."""
