"""What a circuit means: one file for each family of provenances."""
