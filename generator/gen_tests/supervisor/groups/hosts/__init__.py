"""A job on several hosts. The head is the test's supervisor; mpirun or srun starts an agent on each host."""
