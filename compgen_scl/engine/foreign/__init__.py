"""What a program calls or loads: functions, predicates and CSV files."""
