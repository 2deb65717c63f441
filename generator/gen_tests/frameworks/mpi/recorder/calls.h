/* The life of one call: described, issued, waited for, and completed or failed. */

typedef enum { COLLECTIVE, SEND, RECEIVE, PROBE } Kind;
typedef enum { NEVER_WAITS = 1, MAY_WAIT, WAITS, HELD } Waiting; /* see calls/entries.py */
enum { NO_ROOT = INT_MIN, MOST_IN_A_WAIT = 1000, LONGEST_CASE = 1000 };

/* What a wrapper says of its call. */
typedef struct {
  const char *name;
  const void *return_address;
  Comm *comm;
  Kind kind;
  int peer, tag;
  Waiting waiting;
  bool may_be_held; /* by strict mode, until its peers have come */
  const char *reduction;
  Data sends, receives;
  Buffer input, output;
} Arguments;

typedef struct {
  int references;
  Comm *comm;
  Kind kind;
  int peer, tag;
  uint64_t serial, number; /* of its latest start; 0 if that was not recorded, or is unsettled */
  double time;
  bool is_held, is_active, is_excused;
  Unsettled *unsettled;
  MPI_Request *barrier; /* that holds a nonblocking collective call */
  Watch *input, *output;
  size_t length;
  unsigned char description[];
} Call;

static bool is_strict;
static pthread_t main_thread;
static char current_case[LONGEST_CASE + 1];

/* NULL if its calls are not recorded. */
static Comm *comm_for(Handle handle) {
  if (!ring) return NULL;
  LOCKED;
  Comm *comm = look_up(&comms, KEY(handle));
  if (!comm && KEY(handle) != KEY(MPI_COMM_NULL)) LEAVE_OUT("MPI's calls on intercommunicators and in sessions");
  return comm && comm->size > 1 ? comm : NULL;
}

static bool is_member(const Comm *comm, int rank) { return 0 <= rank && rank < comm->size; }

/* MPI itself objects to the others, or ignores them as it does MPI_PROC_NULL. */
static bool has_an_envelope(const Arguments *given) {
  bool takes = given->kind != SEND;
  return (is_member(given->comm, given->peer) || (takes && given->peer == MPI_ANY_SOURCE)) &&
         (given->tag >= 0 || (takes && given->tag == MPI_ANY_TAG));
}

static void put_signature(const Arguments *given, Waiting waiting) {
  static const char *const operations[] = {[SEND] = "send", [RECEIVE] = "recv", [PROBE] = "probe"};
  const Comm *comm = given->comm;
  put_tuple(12), put_text(given->kind == COLLECTIVE ? given->name : operations[given->kind]), put_text(""), put_none();
  put_text(given->reduction ? given->reduction : "");
  if (is_member(comm, given->peer)) put_number(comm->in_the_world[given->peer]);
  else if (given->kind == COLLECTIVE && given->peer != NO_ROOT) put_number(given->peer);
  else put_none();
  if (given->tag < 0) put_none();
  else put_number(given->tag);
  put_tuple(0), put_number(0), put_number(waiting);
  put_data(&given->sends, comm->size), put_data(&given->receives, comm->size), put_number(comm->rank);
}

/* NULL if it is not recorded. Every function below takes that too. */
static Call *new_call(const Arguments *given) {
  Comm *comm = given->comm;
  if (!comm || (given->kind != COLLECTIVE && !has_an_envelope(given))) return NULL;
  Place place = place_of(given->return_address);
  LOCKED;
  bool is_held = is_strict && given->may_be_held;
  if (given->kind == SEND && is_held)
    is_held = channel_of(comm, true, given->peer, given->tag); /* or no hang is named */
  entry_length = 0;
  put_tuple(6), put_group(comm), PUT(char, 'T'), put_signature(given, is_held ? HELD : given->waiting);
  put_tuple(6), put_text(place.file), put_number(place.line), put_text(""), put_text(given->name), put_text("");
  put_number(place.address);
  Call *call = malloc(sizeof(Call) + entry_length);
  if (!call) abort();
  *call = (Call){1, comm, given->kind, given->peer, given->tag, .is_held = is_held, .length = entry_length};
  memcpy(call->description, entry, entry_length);
  comm->references++;
  return call;
}

static void release_call(Call *call) {
  if (!call || --call->references) return;
  free_watch(call->input), free_watch(call->output);
  release_comm(call->comm);
  free(call);
}

static void write_call(int code, const Call *call) {
  begin_entry(code), PUT(uint64_t, call->serial), PUT(uint64_t, call->number);
  PUT(int64_t, call->kind == COLLECTIVE ? call->comm->failed_calls : 0), PUT(double, call->time);
  put(call->description, call->length);
  put_text(pthread_equal(pthread_self(), main_thread) ? current_case : ""), put_number(0), end_entry();
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_REALTIME, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

/* Returns whether the call is to be recorded. */
static bool number(Call *call, uint64_t serial) {
  Comm *comm = call->comm;
  int peer = call->peer, tag = call->tag;
  if (call->kind == COLLECTIVE) return (call->number = ++comm->calls);
  if (comm->messages_are_in_doubt) return false;
  if (call->kind == PROBE) return true;
  if (call->kind == SEND) return (call->number = next_number(comm, true, peer, tag, pthread_self()));
  if (peer == MPI_ANY_SOURCE || tag == MPI_ANY_TAG || may_be_taken_before(comm, NULL, peer, tag))
    return (call->unsettled = add_unsettled(comm, serial, peer, tag));
  return (call->number = next_number(comm, false, peer, tag, pthread_self()));
}

static void issue(Call *call) {
  static uint64_t serials;
  if (!call) return;
  LOCKED;
  call->number = 0, call->unsettled = NULL, call->is_active = true, call->is_excused = false, call->time = now();
  call->serial = number(call, serials + 1) ? ++serials : 0;
  if (call->serial) write_call(CALL, call);
  begin_to_watch(call->input), begin_to_watch(call->output);
}

/* A serial number of 0 stands for any call that is not recorded. Returns whether there was a wait to record. */
static bool begin_wait(int code, Call *const *calls, int count, bool has_others) {
  LOCKED;
  bool is_main = pthread_equal(pthread_self(), main_thread);
  begin_entry(code), PUT(uint64_t, pthread_self()), PUT(bool, is_main && code == WAIT);
  PUT(uint32_t, has_concurrent_threads ? 0 : 1), PUT(double, 0); /* 0 has the supervisor count them */
  int recorded = 0;
  for (int i = 0; i < count; i++) {
    if (!calls[i] || !calls[i]->is_active) continue;
    if (calls[i]->serial && recorded < MOST_IN_A_WAIT) PUT(uint64_t, calls[i]->serial), recorded++;
    else has_others = true;
  }
  if (has_others) PUT(uint64_t, 0);
  if (recorded) end_entry();
  return recorded;
}

static void end_wait(void) {
  LOCKED;
  begin_entry(RETURNED), PUT(uint64_t, pthread_self()), end_entry();
}

/* Nobody knows whether it has used up its place in the order. `offset` 1 leaves the call itself to be compared. */
static void doubt(Call *call, int offset, const char *reason) {
  if (call->unsettled) doubt_all_messages(call->comm, reason), call->unsettled = NULL;
  else if (call->number && call->kind != COLLECTIVE)
    doubt_messages(call->comm, call->kind == SEND, call->peer, call->tag, call->number + offset, reason);
}

static void fail(Call *call) {
  if (!call || !call->is_active) return;
  LOCKED;
  begin_entry(RAISED), PUT(uint64_t, pthread_self()), PUT(uint64_t, call->serial), end_entry();
  doubt(call, 1, "a call returned an error");
  call->comm->failed_calls += call->kind == COLLECTIVE;
  call->is_excused = true;
}

/* `status` is needed if it is unsettled. */
static void complete(Call *call, const MPI_Status *status) {
  if (!call || !call->is_active) return;
  LOCKED;
  call->is_active = false;
  if (call->kind == PROBE) write_settled(call->serial, 0, 0, 0);
  if (call->unsettled) {
    int is_cancelled = false;
    if (call->is_excused) PMPI(Test_cancelled)(status, &is_cancelled);
    if (is_cancelled) settle(call->comm, call->unsettled, MPI_PROC_NULL, 0);
    else if (is_member(call->comm, status->MPI_SOURCE))
      settle(call->comm, call->unsettled, status->MPI_SOURCE, status->MPI_TAG);
    else doubt(call, 0, "MPI has not said whose message a receive took");
    call->unsettled = NULL;
  }
  bool was_written = end_watching(call->input);
  if ((end_watching(call->output) || was_written) && !call->is_excused) write_call(OVERWRITTEN, call);
}

/* Around a blocking call. */

static Call *enter(const Arguments *given) {
  Call *call = new_call(given);
  if (!call) return NULL;
  LOCKED;
  issue(call);
  begin_wait(WAIT, &call, 1, false);
  return call;
}

static Call *take(Call **owned) {
  Call *call = *owned;
  *owned = NULL;
  return call;
}

static int leave(Call **owned, int result, const MPI_Status *status) {
  Call *call = take(owned);
  if (!call) return result;
  LOCKED;
  if (result == MPI_SUCCESS) end_wait();
  else fail(call);
  complete(call, status);
  release_call(call);
  return result;
}

/* An error handler in C++ may throw through a wrapper. */
static void leave_if_thrown(Call **owned) { leave(owned, MPI_ERR_OTHER, NULL); }
#define OWNED __attribute__((cleanup(leave_if_thrown))) Call *
