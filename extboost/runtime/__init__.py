"""What every stage runs on: compiled kernels, threads, the memory budget, safe files and progress."""
