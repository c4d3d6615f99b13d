"""The base of every error that is the input's fault and not ours."""


class InputError(Exception):
    """Bad input. The message names the place and the remedy; commands print it without a traceback."""
