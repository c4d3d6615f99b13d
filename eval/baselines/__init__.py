"""The six purely neural models that the paper compares itself with."""
