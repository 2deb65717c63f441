/* Linked into a program, this takes some of its calls past the recorder, as a profiler or Fortran's bindings do. */
#include <mpi.h>

#ifdef AS_FORTRAN
void mpi_send_(void) {}
#else
int MPI_Barrier(MPI_Comm comm) { return PMPI_Barrier(comm); }
#endif
