"""Read facts from CSV files and their kin, as people, programs and spreadsheets save them.

`layout` looks at a file's first lines to find its delimiter, its header and its first row. `splitting` cuts the rest
into columns of text, and `cells` turns each of those into an array of values. The relation's types settle most doubts.
Where a line could still be read in two ways, it is refused with its number, and never guessed at or dropped.
"""
