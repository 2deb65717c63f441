/* Nonblocking and persistent calls, from their start to the call that completes them. */

enum { FEW = 8 };

static Table requests; /* the calls, by handle */
static MPI_Request *barriers; /* that strict mode has begun, and that no wait has ended */
static int barrier_count;

static Call *prepare(const Arguments *given) {
  Call *call = new_call(given);
  if (!call || !is_strict) return call;
  LOCKED;
  call->input = new_watch(&given->input, false), call->output = new_watch(&given->output, true);
  return call;
}

static Call *start(const Arguments *given, Handle comm) {
  Call *call = prepare(given);
  issue(call);
  if (call && call->is_held && call->kind == COLLECTIVE)
    PMPI(Ibarrier)((MPI_Comm)comm, call->barrier = allocate(sizeof(MPI_Request)));
  return call;
}

/* A call's barrier may outlast it, and keeps its communicator alive until it is seen to end. */
static void put_barrier_aside(Call *call) {
  if (!call->barrier) return;
  barriers = realloc(barriers, (barrier_count + 1) * sizeof *barriers);
  barriers[barrier_count++] = *call->barrier;
  free(call->barrier), call->barrier = NULL;
  for (int i = barrier_count - 1, has_ended; i >= 0; i--) {
    PMPI(Test)(&barriers[i], &has_ended, MPI_STATUS_IGNORE);
    if (has_ended) barriers[i] = barriers[--barrier_count];
  }
}

/* Its handle is no longer its own. A thread that is just returning from a wait for it will complete it. */
static void abandon(Call *call, bool is_done) {
  if (call && call->references == 1) {
    if (call->unsettled) doubt(call, 0, "a receive with a wildcard was freed before its end");
    if (is_done) complete(call, NULL);
    put_barrier_aside(call);
  }
  release_call(call);
}

static int follow(Call **owned, int result, const MPI_Request *request) {
  Call *call = take(owned);
  if (!call) return result;
  LOCKED;
  if (result != MPI_SUCCESS) fail(call), put_barrier_aside(call), release_call(call);
  else abandon(store(&requests, KEY(*request), call), true); /* MPI gives one handle to all calls that end at once */
  return result;
}

static Call *call_of(MPI_Request request) {
  LOCKED;
  return ring ? look_up(&requests, KEY(request)) : NULL;
}

/* One call of the Wait and Test families. */
typedef struct {
  int count; /* 0 if it has no call of ours */
  bool has_others, is_recorded;
  MPI_Request *now, *before;
  Call **calls;
  MPI_Status *statuses; /* the program's, or ours if it ignores them and we cannot */
  void *memory;
  struct { MPI_Status statuses[FEW]; Call *calls[FEW]; MPI_Request before[FEW]; } few;
} Completion;

static void find_calls(Completion *it, int count, MPI_Request *handles, MPI_Status *statuses) {
  it->count = 0, it->has_others = it->is_recorded = false, it->statuses = statuses, it->memory = NULL;
  if (!ring || count < 1 || !handles) return;
  MPI_Status *own = it->few.statuses;
  it->now = handles, it->calls = it->few.calls, it->before = it->few.before;
  if (count > FEW) {
    it->calls = it->memory = allocate(count * (sizeof(Call *) + sizeof(Handle) + sizeof(MPI_Status)));
    it->before = (MPI_Request *)(it->calls + count);
    own = (MPI_Status *)((Handle *)it->before + count);
  }
  LOCKED;
  for (int i = 0; i < count; i++) {
    Call *call = it->calls[i] = look_up(&requests, KEY(it->before[i] = handles[i]));
    it->has_others |= !call && handles[i] != MPI_REQUEST_NULL;
    if (!call) continue;
    it->count = count, call->references++;
    if (call->unsettled && (statuses == MPI_STATUS_IGNORE || statuses == MPI_STATUSES_IGNORE)) it->statuses = own;
  }
}

static void wait_for(Completion *it, int code) {
  it->is_recorded = it->count && begin_wait(code, it->calls, it->count, it->has_others);
  for (int i = 0; i < it->count && code == WAIT; i++)
    if (it->calls[i] && it->calls[i]->barrier) PMPI(Wait)(it->calls[i]->barrier, MPI_STATUS_IGNORE);
}

static void complete_request(Completion *it, int index, int place_of_its_status) {
  Call *call = it->calls[index];
  if (!call) return;
  complete(call, call->unsettled ? it->statuses + place_of_its_status : NULL);
  put_barrier_aside(call);
  bool is_gone = it->now[index] == MPI_REQUEST_NULL;
  if (is_gone && look_up(&requests, KEY(it->before[index])) == call)
    release_call(take_out(&requests, KEY(it->before[index])));
}

/* `ended` requests are complete: those that `indices` has, or else the first. */
static int conclude(Completion *it, int result, int ended, const int *indices) {
  if (it->count) {
    LOCKED;
    if (result == MPI_SUCCESS && it->is_recorded) end_wait();
    /* Outputs are delivered first, so that an input in the same memory is seen to change. */
    for (int has_an_output = true; result == MPI_SUCCESS && has_an_output >= 0; has_an_output--)
      for (int i = 0; i < ended; i++) {
        int index = indices ? indices[i] : i;
        Call *call = 0 <= index && index < it->count ? it->calls[index] : NULL;
        if (call && (call->output != NULL) == has_an_output) complete_request(it, index, i);
      }
    for (int i = 0; result != MPI_SUCCESS && i < it->count; i++) {
      fail(it->calls[i]);
      int has_ended = it->now[i] == MPI_REQUEST_NULL;
      if (!has_ended && it->calls[i] && it->calls[i]->output)
        PMPI(Request_get_status)(it->now[i], &has_ended, MPI_STATUS_IGNORE);
      if (has_ended) complete_request(it, i, i);
    }
    for (int i = 0; i < it->count; i++) release_call(it->calls[i]);
  }
  free(it->memory);
  it->count = 0, it->memory = NULL;
  return result;
}

static void conclude_if_thrown(Completion *it) { conclude(it, MPI_ERR_OTHER, 0, NULL); }

static void cancel(MPI_Request request) {
  LOCKED;
  Call *call = call_of(request);
  if (!call || !call->is_active) return;
  call->is_excused = true;
  if (!call->unsettled) doubt(call, 0, "a call was cancelled");
}

/* MPI lets a program free a send that is under way, and learn from a reply that it is done. */
static void free_request(MPI_Request request) {
  LOCKED;
  Call *call = ring ? take_out(&requests, KEY(request)) : NULL;
  if (call && call->is_active && !call->is_excused && call->kind != SEND) write_call(UNWAITED, call);
  abandon(call, false);
}

static void name_unwaited_calls(void) {
  FOR_EACH(slot, &requests) {
    Call *call = slot->value;
    if (call->is_active && !call->is_excused) write_call(UNWAITED, call);
  }
}
