// As most such programs do, it insists on its ranks, and lets only rank 0 print.
#include <gtest/gtest.h>
#include <mpi.h>

int rank, size;

int Sum() {
  int own = rank + 1, sum = 0;
  MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  return sum;
}

TEST(Good, Sums) { EXPECT_EQ(Sum(), 3); }
TEST(Good, Counts) { EXPECT_EQ(size, 2); }

TEST(Bad, LeavesRankZeroWaiting) {
  ASSERT_EQ(rank, 0);
  Sum();
}

TEST(Aborts, WithZero) { MPI_Abort(MPI_COMM_WORLD, 0); }

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (size != 2) MPI_Abort(MPI_COMM_WORLD, 1);
  testing::InitGoogleTest(&argc, argv);
  auto& listeners = testing::UnitTest::GetInstance()->listeners();
  if (rank != 0) delete listeners.Release(listeners.default_result_printer());
  const int status = RUN_ALL_TESTS();
  MPI_Finalize();
  return status;
}
