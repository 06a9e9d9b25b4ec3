"""Further questions about a term, one a file. Each returns a Check and decides nothing else."""
