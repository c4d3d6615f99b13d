"""Read word problems from people's files."""

from compgen_scl.tasks.wps.files import FieldNames, parse_problems, parse_unsolved, read_problems, read_unsolved

__all__ = ["FieldNames", "parse_problems", "parse_unsolved", "read_problems", "read_unsolved"]
