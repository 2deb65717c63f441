/* The beginning and the end of a rank's record. */

enum { MOST_THREADS = 256 };

typedef struct {
  int count, ids[MOST_THREADS];
} Threads;

static char folder[PATH_MAX];
static int rank_in_the_job = -1;

/* The variables are those of protocol/variables.py. They are read now, since a test may clear its environment. */
__attribute__((constructor)) static void on_loading(void) {
  const char *calls = getenv("_GEN_TESTS_CALLS"), *rank = getenv("GEN_TESTS_RANK");
  const char *strict = getenv("GEN_TESTS_STRICT");
  snprintf(folder, sizeof folder, "%s", calls ? calls : "");
  if (rank) rank_in_the_job = atoi(rank);
  is_strict = strict && !strcmp(strict, "1");
  /* Any other program is taken for a wrapper, such as a shell, that is yet to start the rank. */
  if (dlsym(RTLD_DEFAULT, "PMPI_Init") || dlsym(RTLD_DEFAULT, "Py_IsInitialized")) leave_ld_preload();
  dlerror();
}

/* Called from Python. */
void gen_tests_set_case(const char *name) {
  LOCKED;
  snprintf(current_case, sizeof current_case, "%s", name);
}

static Threads threads_now(void) {
  Threads threads = {0};
  DIR *tasks = opendir("/proc/self/task");
  for (struct dirent *each; tasks && threads.count < MOST_THREADS && (each = readdir(tasks));)
    if (*each->d_name != '.') threads.ids[threads.count++] = atoi(each->d_name);
  if (tasks) closedir(tasks);
  return threads;
}

static int never_copy(MPI_Comm comm, int key, void *state, void *value, void *copy, int *is_copied) {
  (void)comm, (void)key, (void)state, (void)value, (void)copy;
  *is_copied = false;
  return MPI_SUCCESS;
}

/* MPI_Finalize first deletes the attributes of MPI_COMM_SELF, the oldest last. Theirs may still make calls. */
static int leave_the_world(MPI_Comm comm, int key, void *value, void *state) {
  (void)comm, (void)key, (void)value, (void)state;
  if (ring) {
    LOCKED;
    if (*(uint64_t *)ring > RING / 2) FOR_EACH(slot, &comms) write_totals(slot->value); /* or nothing was lost */
    name_unwaited_calls();
    begin_entry(LEFT), end_entry();
    ring = NULL;
  }
  while (barrier_count) PMPI(Wait)(&barriers[--barrier_count], MPI_STATUS_IGNORE);
  return MPI_SUCCESS;
}

/* A Member of calls/entries.py, as JSON. The threads that MPI has started make no call of the program's. */
static void write_title(char *title, int rank, const Threads *before) {
  Threads after = threads_now();
  int64_t microseconds = now() * 1e6; /* since %f would follow the program's locale */
  title += sprintf(title, "[\"mpi\", %d, %d, \"%s\", %lde-6, %d, true, [", world_size, rank,
                   rank == rank_in_the_job ? "mpi" : "", (long)microseconds, (int)getpid());
  const char *separator = "";
  for (int i = 0; i < after.count; i++) {
    bool is_new = true;
    for (int j = 0; j < before->count; j++) is_new &= before->ids[j] != after.ids[i];
    if (is_new) title += sprintf(title, "%s%d", separator, after.ids[i]), separator = ", ";
  }
  strcpy(title, "]]");
}

static int join_the_world(int result, const Threads *before) {
  leave_ld_preload();
  if (result != MPI_SUCCESS || !*folder || !is_the_expected_mpi() || !sees_every_call()) return result;
  int rank, level, key;
  PMPI(Comm_size)(MPI_COMM_WORLD, &world_size), PMPI(Comm_rank)(MPI_COMM_WORLD, &rank), PMPI(Query_thread)(&level);
  if (world_size < 2) return result;
  main_thread = pthread_self();
  has_concurrent_threads = level == MPI_THREAD_MULTIPLE;
  find_python();
  learn_predefined_types();
  learn_comm(MPI_COMM_WORLD, 0), learn_comm(MPI_COMM_SELF, mixed(-1, 0));
  PMPI(Comm_create_keyval)(never_copy, leave_the_world, &key, NULL);
  PMPI(Comm_set_attr)(MPI_COMM_SELF, key, NULL);
  char title[HEADER / 2];
  write_title(title, rank, before);
  open_ring(folder, title);
  dlerror(); /* our own failed searches are not the program's */
  return result;
}
