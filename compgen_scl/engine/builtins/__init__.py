"""What a program can call or load: functions, predicates, aggregators, fact files and plugins."""
