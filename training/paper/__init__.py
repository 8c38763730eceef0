"""What only the paper's studies need: GradNorm, SCST, the baselines and the tables."""
