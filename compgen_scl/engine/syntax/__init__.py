"""Parse text into a syntax tree whose nodes know their place in the source. `grammar.lark` has the grammar."""
