"""What a model may answer: finding the chest, and refusing everything else."""
