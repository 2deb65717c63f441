"""What a user can tell the adapter of MPI."""

MPIEXEC_VARIABLE = "GEN_TESTS_MPIEXEC"
DROP_IN = "gen-tests-mpiexec"
