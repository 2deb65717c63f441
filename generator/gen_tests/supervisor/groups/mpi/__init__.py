"""A job whose framework has a starter of its own, as MPI has mpiexec. Each rank gets an agent, also on one host."""
