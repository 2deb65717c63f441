// Rank 1 does what the first argument says, and the others wait for it.
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void hang_here(void) {
  for (;;) pause();
}

int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const char *act = argv[1];
  const int number = argc > 2 ? atoi(argv[2]) : 0, is_last = rank == size - 1;

  if (rank == 0 && !strcmp(act, "echo")) {
    char line[4096];
    printf("%d ranks in %s with A=%s\n", size, getcwd(line, sizeof line), getenv("A") ? getenv("A") : "");
    fprintf(stderr, "a remark\n");
  }
  if (rank == 0 && !strcmp(act, "cat"))
    for (int each; (each = getchar()) != EOF;) putchar(each);
  MPI_Barrier(MPI_COMM_WORLD);
  if (is_last) {
    if (!strcmp(act, "exit")) exit(number);
    if (!strcmp(act, "abort")) MPI_Abort(MPI_COMM_WORLD, number), hang_here();
    if (!strcmp(act, "crash")) printf("last words\n"), raise(SIGSEGV);
    if (!strcmp(act, "hang")) printf("hanging\n"), fflush(stdout), hang_here();
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  return is_last && !strcmp(act, "return") ? number : 0;
}
