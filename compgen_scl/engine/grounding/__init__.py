"""Run the rules' plans on a batch of facts, and give a circuit for each sample. Start with `grounder.py`."""
