"""How a task's programs reach the engine that the run has chosen, and how a user's program replaces a shipped one."""
