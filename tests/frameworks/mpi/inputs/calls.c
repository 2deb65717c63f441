/* One scenario for each function, chosen by the first argument. A comment after a call marks a line that tests expect. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE
#define CHECK(condition) ((condition) ? 0 : (printf("line %d: %s\n", __LINE__, #condition), exit(3), 0))

static int rank, size, in[64], out[64], ones[] = {1, 1, 1}, steps[] = {0, 4, 8}, growing[] = {1, 2, 3};
static MPI_Request requests[32];

static MPI_Datatype record_of(MPI_Datatype first, MPI_Datatype second) {
  MPI_Datatype made;
  MPI_Type_create_struct(2, (int[]){2, 1}, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){first, second}, &made);
  MPI_Type_commit(&made);
  return made;
}

/* Correct, on three ranks */

static void every_collective(void) {
  MPI_Datatype ints[] = {MPI_INT, MPI_INT, MPI_INT};
  MPI_Aint offsets[] = {0, 4, 8};
  int mine[] = {rank + 1, rank + 1, rank + 1};
  MPI_Comm ring;
  MPI_Cart_create(WORLD, 1, &size, ones, 0, &ring);
#define BOTH(blocking, nonblocking, first_result, ...) \
  for (int form = 0; form < 2; form++) { \
    for (int i = 0; i < 64; i++) in[i] = rank + 1, out[i] = 10 + rank; \
    if (form) nonblocking(__VA_ARGS__, requests), MPI_Wait(requests, IGNORE); \
    else blocking(__VA_ARGS__); \
    CHECK(rank != 1 || out[0] == first_result); \
  }
  BOTH(MPI_Barrier, MPI_Ibarrier, 11, WORLD)
  BOTH(MPI_Bcast, MPI_Ibcast, 12, out, 2, MPI_INT, 2, WORLD)
  BOTH(MPI_Reduce, MPI_Ireduce, 6, in, rank == 1 ? out : NULL, 2, MPI_INT, MPI_SUM, 1, WORLD)
  BOTH(MPI_Allreduce, MPI_Iallreduce, 12, MPI_IN_PLACE, out, 2, MPI_INT, MPI_MAX, WORLD)
  BOTH(MPI_Scan, MPI_Iscan, 3, in, out, 2, MPI_INT, MPI_SUM, WORLD)
  BOTH(MPI_Exscan, MPI_Iexscan, 1, in, out, 2, MPI_INT, MPI_SUM, WORLD)
  BOTH(MPI_Reduce_scatter, MPI_Ireduce_scatter, 6, in, out, growing, MPI_INT, MPI_SUM, WORLD)
  BOTH(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, 33, MPI_IN_PLACE, out, 2, MPI_INT, MPI_SUM, WORLD)
  BOTH(MPI_Gather, MPI_Igather, 1, rank == 1 ? MPI_IN_PLACE : in, rank == 1 ? 9 : 2, MPI_INT, out, rank == 1 ? 2 : 7, MPI_INT, 1, WORLD)
  BOTH(MPI_Gatherv, MPI_Igatherv, 1, in, rank + 1, MPI_INT, out, rank == 1 ? growing : NULL, steps, MPI_INT, 1, WORLD)
  BOTH(MPI_Scatter, MPI_Iscatter, 3, in, rank == 2 ? 2 : 5, MPI_INT, out, 2, MPI_INT, 2, WORLD)
  BOTH(MPI_Scatterv, MPI_Iscatterv, 3, in, growing, steps, MPI_INT, out, rank + 1, MPI_INT, 2, WORLD)
  BOTH(MPI_Allgather, MPI_Iallgather, 10, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, out, 2, MPI_INT, WORLD)
  BOTH(MPI_Allgatherv, MPI_Iallgatherv, 1, in, rank + 1, MPI_INT, out, growing, steps, MPI_INT, WORLD)
  BOTH(MPI_Alltoall, MPI_Ialltoall, 1, in, 1, MPI_2INT, out, 2, MPI_INT, WORLD)
  BOTH(MPI_Alltoallv, MPI_Ialltoallv, 1, in, mine, steps, MPI_INT, out, growing, steps, MPI_INT, WORLD)
  BOTH(MPI_Alltoallw, MPI_Ialltoallw, 1, in, ones, steps, ints, out, ones, steps, ints, WORLD)
  BOTH(MPI_Neighbor_allgather, MPI_Ineighbor_allgather, 1, in, 1, MPI_INT, out, 1, MPI_INT, ring)
  BOTH(MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv, 1, in, 1, MPI_INT, out, ones, steps, MPI_INT, ring)
  BOTH(MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, 1, in, 1, MPI_INT, out, 1, MPI_INT, ring)
  BOTH(MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, 1, in, ones, steps, MPI_INT, out, ones, steps, MPI_INT, ring)
  BOTH(MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, 1, in, ones, offsets, ints, out, ones, offsets, ints, ring)
}

static void types_that_match(void) {
  MPI_Datatype strided, record = record_of(MPI_INT, MPI_FLOAT), records;
  MPI_Type_vector(4, 1, 2, MPI_INT, &strided), MPI_Type_commit(&strided);
  MPI_Type_contiguous(2, record, &records), MPI_Type_commit(&records);
  MPI_Bcast(in, rank ? 4 : 1, rank ? MPI_INT : strided, 0, WORLD);
  MPI_Bcast(in, rank ? 2 : 1, rank ? record : records, 0, WORLD);
  MPI_Bcast(in, rank ? 16 : 4, rank ? MPI_BYTE : MPI_INT, 0, WORLD);
  MPI_Bcast(in, 2, rank ? MPI_LONG_LONG : MPI_INT64_T, 0, WORLD);
  in[0] = in[1] = 7, out[1] = out[4] = 5;
  if (rank == 0) MPI_Send(in, 2, MPI_INT, 1, 0, WORLD), MPI_Send(in, 2, MPI_INT, 1, 0, WORLD);
  if (rank != 1) return;
  MPI_Recv(out + 32, 2, record, 0, 0, WORLD, IGNORE);
  MPI_Irecv(out, 1, strided, 0, 0, WORLD, requests);
  MPI_Type_free(&strided);
  MPI_Wait(requests, IGNORE);
  CHECK(out[0] == 7 && out[1] == 5 && out[2] == 7 && out[4] == 5);
}

static void wildcards(void) {
  MPI_Status status;
  if (rank == 0) { /* the first receive takes the ints, although the second is waited for first */
    MPI_Irecv(out, 8, MPI_INT, MPI_ANY_SOURCE, 5, WORLD, requests);
    MPI_Recv(out + 8, 1, MPI_FLOAT, 1, 5, WORLD, IGNORE);
    MPI_Wait(requests, IGNORE);
    MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
    MPI_Recv(out, 1, MPI_INT, status.MPI_SOURCE, status.MPI_TAG, WORLD, IGNORE);
  }
  if (rank == 1) MPI_Send(in, 2, MPI_INT, 0, 5, WORLD), MPI_Send(in, 1, MPI_FLOAT, 0, 5, WORLD);
  if (rank == 2) sleep(1), MPI_Send(in, 1, MPI_INT, 0, 9, WORLD);
  MPI_Barrier(WORLD);
  for (int i = 0; i < 12; i++) {
    MPI_Irecv(out + i, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, requests + i);
    MPI_Isend(in, 1, MPI_INT, (rank + i) % size, i, WORLD, requests + 12 + i);
  }
  int count, indices[24];
  MPI_Waitany(24, requests, indices, IGNORE);
  do MPI_Waitsome(24, requests, &count, indices, MPI_STATUSES_IGNORE);
  while (count != MPI_UNDEFINED);
}

static void polls_and_cancels(void) {
  int is_done = 0, next = (rank + 1) % size;
  MPI_Message message;
  MPI_Irecv(out, 1, MPI_INT, next, 1, WORLD, requests);
  MPI_Irecv(out + 1, 1, MPI_INT, MPI_ANY_SOURCE, 2, WORLD, requests + 1);
  MPI_Cancel(requests), MPI_Cancel(requests + 1);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  MPI_Barrier(WORLD);
  in[0] = 42;
  MPI_Isend(in, 1, MPI_INT, next, 2, WORLD, requests);
  MPI_Request_free(requests);
  while (!is_done) MPI_Improbe(MPI_ANY_SOURCE, 2, WORLD, &is_done, &message, IGNORE);
  MPI_Mrecv(out, 1, MPI_INT, &message, IGNORE);
  MPI_Irecv(out + 2, 1, MPI_INT, MPI_ANY_SOURCE, 3, WORLD, requests);
  MPI_Send(in, 1, MPI_INT, next, 3, WORLD), MPI_Send(in, 1, MPI_INT, MPI_PROC_NULL, 3, WORLD);
  for (is_done = 0; !is_done;) MPI_Request_get_status(requests[0], &is_done, IGNORE);
  CHECK(out[2] == 42);
  MPI_Request_free(requests);
  MPI_Ibcast(in, 1, MPI_INT, 0, WORLD, requests);
  for (is_done = 0; !is_done;) MPI_Test(requests, &is_done, IGNORE);
  MPI_Sendrecv_replace(in, 1, MPI_INT, next, 4, MPI_ANY_SOURCE, 4, WORLD, IGNORE);
}

static void persistent(void) {
  MPI_Recv_init(out, 1, MPI_INT, (rank + size - 1) % size, 0, WORLD, requests);
  MPI_Send_init(in, 1, MPI_INT, (rank + 1) % size, 0, WORLD, requests + 1);
  for (in[0] = 0; in[0] < 3; in[0]++) {
    MPI_Startall(2, requests), MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK(out[0] == in[0]);
  }
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
  MPI_Allreduce_init(in, out, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, requests + 2);
  MPI_Barrier_init(WORLD, MPI_INFO_NULL, requests + 3);
  MPI_Start(requests + 2 + rank % 2), MPI_Start(requests + 3 - rank % 2);
  MPI_Waitall(2, requests + 2, MPI_STATUSES_IGNORE);
  CHECK(out[0] == 9);
  MPI_Request_free(requests + 2), MPI_Request_free(requests + 3);
#endif
  MPI_Request_free(requests), MPI_Request_free(requests + 1);
}

static void communicators(void) {
  MPI_Comm backwards, copy, made[2], pair;
  MPI_Group everyone, two;
  MPI_Comm_split(WORLD, 0, -rank, &backwards), MPI_Comm_dup(WORLD, &copy);
  if (rank == 0) MPI_Send(in, 1, MPI_INT, 0, 0, backwards);
  if (rank == 2) MPI_Recv(out, 1, MPI_INT, 2, 0, backwards, IGNORE);
  for (int i = 0, which = rank % 2; i < 2; i++, which = !which) /* in different orders */
    MPI_Comm_idup(which ? backwards : copy, made + which, requests + which);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  MPI_Barrier(made[0]), MPI_Bcast(in, 1, MPI_INT, 0, made[1]);
  MPI_Comm_group(WORLD, &everyone), MPI_Group_incl(everyone, 2, (int[]){2, 0}, &two);
  if (rank != 1) MPI_Comm_create_group(WORLD, two, 0, &pair), MPI_Barrier(pair), MPI_Comm_free(&pair);
  MPI_Comm_free(&copy), MPI_Comm_dup(WORLD, &copy), MPI_Barrier(copy);
}

static void *send_late(void *unused) {
  usleep(1500000);
  MPI_Send(in, 1, MPI_INT, (rank + 1) % size, 20, WORLD);
  return unused;
}

static void threads(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, send_late, NULL);
  MPI_Recv(out, 1, MPI_INT, (rank + size - 1) % size, 20, WORLD, IGNORE);
  pthread_join(thread, NULL);
}

static int say_goodbye(MPI_Comm comm, int key, void *value, void *state) {
  return MPI_Barrier(WORLD);
}

static void correct(void) {
  int key;
  every_collective(), types_that_match(), wildcards(), MPI_Barrier(WORLD), persistent(), communicators(), threads();
  CHECK(!getenv("LD_PRELOAD") || !strstr(getenv("LD_PRELOAD"), "/proc/"));
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, say_goodbye, &key, NULL);
  if (rank) MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
  else MPI_Barrier(WORLD);
}

static void not_judged(void) {
  MPI_Win window;
  MPI_Comm half, both;
  polls_and_cancels();
  MPI_Win_create(out, sizeof out, 1, MPI_INFO_NULL, WORLD, &window), MPI_Win_free(&window);
  MPI_Comm_split(WORLD, rank == 0, 0, &half);
  MPI_Intercomm_create(half, 0, WORLD, rank == 0, 7, &both), MPI_Barrier(both);
}

static void flood(void);

/* Many tags, and a cancel whose entry is lost. */
static void at_length(void) {
  for (int tag = 0; tag < 5000; tag++) MPI_Sendrecv(in, 1, MPI_INT, rank, tag, out, 1, MPI_INT, rank, tag, WORLD, IGNORE);
  if (rank) MPI_Irecv(out, 1, MPI_INT, 0, 9999, WORLD, requests), usleep(500000), MPI_Cancel(requests), MPI_Wait(requests, IGNORE);
  flood(), MPI_Barrier(WORLD);
  if (rank) MPI_Recv(out, 1, MPI_DOUBLE, 0, 9999, WORLD, IGNORE);
  else MPI_Send(in, 1, MPI_DOUBLE, 1, 9999, WORLD);
}

/* These work only by luck */

static void lucky(void) {
  if (rank == 0) { /* it waits for the slow rank 2, and not for its send */
    MPI_Isend(in, 1, MPI_INT, 1, 1, WORLD, requests); /* lucky */
    MPI_Irecv(out, 1, MPI_INT, 2, 0, WORLD, requests + 1);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Send(in, 1, MPI_INT, 1, 2, WORLD);
  }
  if (rank == 1) MPI_Recv(out, 1, MPI_INT, 0, 2, WORLD, IGNORE), MPI_Recv(out, 1, MPI_INT, 0, 1, WORLD, IGNORE);
  if (rank == 2) usleep(1500000), MPI_Send(in, 1, MPI_INT, 0, 0, WORLD);
}

static void returns_early(void) {
  if (rank == 1) MPI_Recv(out, 1, MPI_INT, 0, 0, WORLD, IGNORE);
  MPI_Ibcast(in, 1, MPI_INT, 0, WORLD, requests); /* returns_early */
  MPI_Wait(requests, IGNORE);
  if (rank == 0) MPI_Send(in, 1, MPI_INT, 1, 0, WORLD);
}

static void misuses(void) {
  if (rank == 0) MPI_Isend(in, 4, MPI_INT, 1, 0, WORLD, requests); /* writes_its_input */
  if (rank == 1) MPI_Irecv(out, 4, MPI_INT, 0, 0, WORLD, requests); /* writes_its_output */
  in[3]++, out[3]++;
  MPI_Wait(requests, IGNORE);
  if (rank == 0) MPI_Isend(in, 4, MPI_INT, 1, 0, WORLD, requests); /* never_waits */
  if (rank == 1) MPI_Recv(out, 4, MPI_INT, 0, 0, WORLD, IGNORE);
  MPI_Barrier(WORLD);
}

static void one_buffer(void) {
  in[0] = rank;
  MPI_Isend(in, 1, MPI_INT, !rank, 0, WORLD, requests); /* one_buffer */
  MPI_Irecv(in, 1, MPI_INT, !rank, 0, WORLD, requests + 1);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

/* Wrong */

static void other_reduction(void) {
  MPI_Allreduce(in, out, 4, MPI_INT, rank == 1 ? MPI_MAX : MPI_SUM, WORLD); /* other_reduction */
}

static void other_root(void) {
  MPI_Bcast(in, 4, MPI_INT, rank, WORLD); /* other_root */
}

static void other_counts(void) {
  MPI_Gatherv(in, 1, MPI_INT, out, growing, steps, MPI_INT, 0, WORLD); /* other_counts */
}

static void other_fields(void) {
  MPI_Datatype type = rank ? record_of(MPI_INT, MPI_FLOAT) : record_of(MPI_FLOAT, MPI_INT);
  if (rank == 0) MPI_Send(in, 1, type, 1, 3, WORLD);
  if (rank == 1) MPI_Recv(out, 2, type, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, IGNORE); /* other_fields */
}

static void too_long(void) {
  if (rank == 0) MPI_Send(in, 4, MPI_INT, 1, 0, WORLD);
  if (rank == 1) MPI_Recv(out, 2, MPI_INT, 0, 0, WORLD, IGNORE); /* too_long */
}

static void root_leaves(void) {
  if (rank) MPI_Bcast(in, 4, MPI_INT, 0, WORLD); /* root_leaves */
}

static void nobody_receives(void) {
  if (rank == 0) MPI_Send(in, 1, MPI_INT, 1, 6, WORLD); /* nobody_receives */
}

static void other_communicator(void) {
  MPI_Comm copy;
  MPI_Comm_dup(WORLD, &copy);
  MPI_Barrier(rank ? copy : WORLD); /* other_communicator */
}

static void all_receive(void) {
  int index;
  MPI_Irecv(out, 1, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, requests); /* all_receive */
  MPI_Irecv(out + 1, 1, MPI_INT, (rank + 1) % size, 2, WORLD, requests + 1);
  MPI_Waitany(2, requests, &index, IGNORE);
}

static void from_itself(void) {
  MPI_Sendrecv(in, 1, MPI_INT, rank, 0, out, 1, MPI_INT, rank, 0, WORLD, IGNORE);
  if (rank == 0) MPI_Recv(out, 1, MPI_INT, 0, 0, WORLD, IGNORE); /* from_itself */
}

static void to_itself(void) {
  MPI_Sendrecv(in, 1, MPI_INT, rank, 0, out, 1, rank ? MPI_FLOAT : MPI_INT, rank, 0, WORLD, IGNORE); /* to_itself */
}

static void flood(void) {
  for (int i = 0; i < 200000; i++) MPI_Reduce_scatter_block(in, out, 0, MPI_INT, MPI_SUM, WORLD);
}

static void left_after_a_flood(void) {
  flood();
  if (rank == 0) MPI_Send(in, 1, MPI_INT, 1, 6, WORLD); /* left_after_a_flood */
}

static void after_a_flood(void) {
  flood();
  MPI_Allreduce(in, out, 4, rank ? MPI_INT : MPI_FLOAT, MPI_SUM, WORLD); /* after_a_flood */
}

int main(int argc, char **argv) {
  int level;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  MPI_Comm_rank(WORLD, &rank), MPI_Comm_size(WORLD, &size);
#define OFFER(name) if (!strcmp(argv[1], #name)) return name(), MPI_Finalize()
  OFFER(correct); OFFER(not_judged); OFFER(lucky); OFFER(returns_early); OFFER(misuses);
  OFFER(other_reduction); OFFER(other_root); OFFER(other_counts); OFFER(other_fields); OFFER(too_long);
  OFFER(root_leaves); OFFER(nobody_receives); OFFER(other_communicator); OFFER(all_receive); OFFER(from_itself);
  OFFER(to_itself); OFFER(after_a_flood); OFFER(left_after_a_flood); OFFER(one_buffer); OFFER(at_length);
  return 2;
}
