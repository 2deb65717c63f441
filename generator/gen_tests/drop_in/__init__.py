"""`gen-tests-mpiexec`, which stands in for mpiexec in a project's own tests. See docs/mpiexec.md."""
