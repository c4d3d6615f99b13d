"""Cut a problem into one clause for each quantity, and one for the question, by function words and word endings."""
