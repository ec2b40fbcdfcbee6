"""What is particular to AMD's GPUs."""
