/* The tests find each faulty line by the comment at its end. */
#include <mpi.h>
#include <string.h>

static int descend(int depth) { return depth < 0 ? 0 : descend(depth + 1) + 1; } // recursion

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int rank, sum;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
#define ON(name) if (rank == 1 && !strcmp(argv[1], name))
  ON("crash") *(volatile int *)0 = 1; // crash
  ON("recursion") descend(0);
  ON("in_mpi") MPI_Allreduce((void *)8, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_SELF); // in_mpi
  if (!strcmp(argv[1], "overflow")) {
    sum = (rank + 1) * 1500000000; // overflow
    if (rank == 1) MPI_Send(&sum, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    if (rank == 0) MPI_Recv(&sum, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 0 && argc > 2) MPI_Abort(MPI_COMM_WORLD, 3);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
