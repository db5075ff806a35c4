"""Real jobs, as a user would first write them, beside what an expert would use."""
