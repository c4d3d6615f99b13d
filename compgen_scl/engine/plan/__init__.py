"""Turn each rule into a relational plan, which can be printed. Start with `planner.py`."""
