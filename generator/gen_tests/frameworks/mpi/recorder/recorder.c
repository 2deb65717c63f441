/* Records a rank's MPI calls for gen_tests' check of calls. It is preloaded into the rank; see docs/mpi.md.

   Each wrapper describes its call, and hands it on unchanged. Only strict mode changes how a call is made. */

#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <mpi.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Each uses only those above it. */
#include "../../../native/preloaded.h"
#include "library.h"
#include "table.h"
#include "ring.h"
#include "places.h"
#include "types.h"
#include "communicators.h"
#include "buffers.h"
#include "calls.h"
#include "requests.h"
#include "joining.h"

#define LIST(...) __VA_ARGS__
#define TEXT_OF(words) #words
#define JOINED(one, other) one##other
#define JOIN(one, other) JOINED(one, other)
#define CALLER __builtin_return_address(0)
/* Under a name of its own, since mpi.h declares MPI's with narrower handles. */
#define WRAP(Name, PARAMETERS) \
  WRAPS(JOIN(name_of_, Name), "MPI_" TEXT_OF(Name)); \
  int JOIN(wrapped_, Name) PARAMETERS __asm__("MPI_" TEXT_OF(Name)); \
  int JOIN(wrapped_, Name) PARAMETERS
#define REAL(Name) NEXT("MPI_" TEXT_OF(Name), JOIN(wrapped_, Name))
#if HAS_MPI_4_CALLS
#define IN_MPI_4(...) __VA_ARGS__
#else
#define IN_MPI_4(...)
#endif

WRAP(Init, (int *argc, char ***argv)) {
  Threads before = threads_now();
  return join_the_world(REAL(Init)(argc, argv), &before);
}

WRAP(Init_thread, (int *argc, char ***argv, int required, int *provided)) {
  Threads before = threads_now();
  return join_the_world(REAL(Init_thread)(argc, argv, required, provided), &before);
}

/* Collective calls */

#define DESCRIBED(name, ...) \
  Arguments it = {name, CALLER, comm_for(comm), COLLECTIVE, NO_ROOT, 0, MAY_WAIT, true}; \
  if (it.comm) __VA_ARGS__

#define COLLECTIVE_IN_ALL_FORMS(Name, IName, Blocking, Nonblocking, Persistent, PARAMETERS, ARGUMENTS, ...) \
  WRAP(Blocking, PARAMETERS) { \
    DESCRIBED("MPI_" #Name, __VA_ARGS__) \
    OWNED call = enter(&it); \
    if (call && call->is_held) PMPI(Barrier)((MPI_Comm)comm); \
    return leave(&call, REAL(Blocking) ARGUMENTS, NULL); \
  } \
  WRAP(Nonblocking, (LIST PARAMETERS, MPI_Request *request)) { \
    DESCRIBED("MPI_" #IName, __VA_ARGS__) \
    OWNED call = start(&it, comm); \
    return follow(&call, REAL(Nonblocking)(LIST ARGUMENTS, request), request); \
  } \
  IN_MPI_4(WRAP(Persistent, (LIST PARAMETERS, Handle info, MPI_Request *request)) { \
    DESCRIBED("MPI_" #Name "_init", __VA_ARGS__) \
    Call *starts = prepare_starts(&it); \
    OWNED call = enter(&it); \
    return follow_starts(starts, &it, leave(&call, REAL(Persistent)(LIST ARGUMENTS, info, request), NULL), request); \
  })

/* Persistent collective calls may be started in any order, so each has a communicator of its own in the record. */
static Call *prepare_starts(Arguments *made) {
  if (!made->comm) return NULL;
  Arguments started = *made;
  made->waiting = MAY_WAIT;
  started.name = "MPI_Start", started.may_be_held = made->may_be_held = false;
  {
    LOCKED;
    started.comm = child_like(made->comm);
  }
  Call *starts = prepare(&started);
  release_comm(started.comm);
  return starts;
}

static int follow_starts(Call *starts, const Arguments *made, int result, const MPI_Request *request) {
  if (starts && result != MPI_SUCCESS) made->comm->children--; /* the other ranks may not have tried */
  return follow(&starts, result, request);
}

COLLECTIVE_IN_ALL_FORMS(Barrier, Ibarrier, Barrier, Ibarrier, Barrier_init, (Handle comm), (comm),
                        { it.waiting = WAITS, it.may_be_held = false; })

/* Communicators and datatypes */

#define MAKING(Name) {"MPI_" #Name, CALLER, comm_for(comm), COLLECTIVE, NO_ROOT, 0, MAY_WAIT}

static int made_from(Handle parent_handle, int result, const MPI_Comm *made, bool is_a_copy) {
  LOCKED;
  Comm *parent = ring && result == MPI_SUCCESS ? look_up(&comms, KEY(parent_handle)) : NULL;
  if (!parent) return result;
  if (is_a_copy) release_comm(store(&comms, KEY(*made), child_like(parent))); /* which may not be ready for questions */
  else if (++parent->children, *made != MPI_COMM_NULL) learn_comm(*made, mixed(parent->lineage, parent->children));
  return result;
}

#define MAKER(Name, PARAMETERS, ARGUMENTS) \
  WRAP(Name, (LIST PARAMETERS, MPI_Comm *made)) { \
    OWNED call = enter(&(Arguments)MAKING(Name)); \
    return made_from(comm, leave(&call, REAL(Name)(LIST ARGUMENTS, made), NULL), made, false); \
  }
#define NONBLOCKING_COPIER(Name, PARAMETERS, ARGUMENTS) \
  WRAP(Name, (LIST PARAMETERS, MPI_Comm *made, MPI_Request *request)) { \
    OWNED call = start(&(Arguments)MAKING(Name), comm); \
    return made_from(comm, follow(&call, REAL(Name)(LIST ARGUMENTS, made, request), request), made, true); \
  }

MAKER(Comm_dup, (Handle comm), (comm))
MAKER(Comm_dup_with_info, (Handle comm, Handle info), (comm, info))
MAKER(Comm_create, (Handle comm, Handle group), (comm, group))
MAKER(Comm_split, (Handle comm, int color, int key), (comm, color, key))
MAKER(Comm_split_type, (Handle comm, int kind, int key, Handle info), (comm, kind, key, info))
MAKER(Cart_create, (Handle comm, int count, const int *sides, const int *periods, int reorder),
      (comm, count, sides, periods, reorder))
MAKER(Cart_sub, (Handle comm, const int *kept), (comm, kept))
MAKER(Graph_create, (Handle comm, int count, const int *index, const int *edges, int reorder),
      (comm, count, index, edges, reorder))
MAKER(Dist_graph_create,
      (Handle comm, int count, const int *sources, const int *degrees, const int *targets, const int *weights,
       Handle info, int reorder),
      (comm, count, sources, degrees, targets, weights, info, reorder))
MAKER(Dist_graph_create_adjacent,
      (Handle comm, int in, const int *sources, const int *in_weights, int out, const int *targets,
       const int *out_weights, Handle info, int reorder),
      (comm, in, sources, in_weights, out, targets, out_weights, info, reorder))
NONBLOCKING_COPIER(Comm_idup, (Handle comm), (comm))
IN_MPI_4(NONBLOCKING_COPIER(Comm_idup_with_info, (Handle comm, Handle info), (comm, info)))

WRAP(Comm_create_group, (Handle comm, Handle group, int tag, MPI_Comm *made)) {
  int result = REAL(Comm_create_group)(comm, group, tag, made);
  LOCKED;
  Comm *parent = ring && result == MPI_SUCCESS ? look_up(&comms, KEY(comm)) : NULL;
  if (parent && *made != MPI_COMM_NULL) learn_comm_of_a_group(*made, parent, tag);
  return result;
}

/* It is forgotten afterwards, since its attributes' callbacks may still use it. By then its handle may be another's. */
#define FREER(Name) \
  WRAP(Name, (MPI_Comm *comm)) { \
    uint64_t key = ring && comm ? KEY(*comm) : 0; \
    Comm *freed = ({ LOCKED; look_up(&comms, key); }); \
    int result = REAL(Name)(comm); \
    LOCKED; \
    if (freed && result == MPI_SUCCESS && look_up(&comms, key) == freed) release_comm(take_out(&comms, key)); \
    return result; \
  }
FREER(Comm_free)
FREER(Comm_disconnect)

WRAP(Type_commit, (MPI_Datatype *type)) {
  int result = REAL(Type_commit)(type);
  if (ring && result == MPI_SUCCESS) learn_type(*type);
  return result;
}

WRAP(Type_dup, (Handle type, MPI_Datatype *copy)) {
  int result = REAL(Type_dup)(type, copy);
  LOCKED;
  if (ring && result == MPI_SUCCESS && look_up(&layouts, KEY(type))) learn_type(*copy); /* it is committed too */
  return result;
}

WRAP(Type_free, (MPI_Datatype *type)) {
  if (ring && type) forget_type(*type);
  return REAL(Type_free)(type);
}

/* Messages */

#define KEEP_STATUS(call) \
  MPI_Status own_status; \
  if (call && call->unsettled && status == MPI_STATUS_IGNORE) status = &own_status

typedef struct {
  Call *calls[2];
} Exchange;

static Exchange exchange(const char *name, const void *caller, Handle handle, int target, int stag, Data sent,
                         int source, int rtag, Data received) {
  Comm *comm = comm_for(handle);
  Exchange both = {{new_call(&(Arguments){name, caller, comm, SEND, target, stag, MAY_WAIT, .sends = sent}),
                    new_call(&(Arguments){name, caller, comm, RECEIVE, source, rtag, WAITS, .receives = received})}};
  issue(both.calls[0]), issue(both.calls[1]);
  return both;
}

static void leave_both_if_thrown(Exchange *both) { leave_if_thrown(both->calls), leave_if_thrown(both->calls + 1); }

/* One request for two calls is not followed. */
static int let_go(Exchange both, int result) {
  LOCKED;
  for (int i = 0; i < 2; i++) {
    if (result != MPI_SUCCESS) fail(both.calls[i]);
    if (both.calls[i] && both.calls[i]->unsettled) doubt(both.calls[i], 0, "MPI_Isendrecv has a wildcard");
    release_call(both.calls[i]);
  }
  return result;
}

WRAP(Probe, (int source, int tag, Handle comm, MPI_Status *status)) {
  OWNED call = enter(&(Arguments){"MPI_Probe", CALLER, comm_for(comm), PROBE, source, tag, WAITS});
  return leave(&call, REAL(Probe)(source, tag, comm, status), NULL);
}

WRAP(Mprobe, (int source, int tag, Handle comm, void *message, MPI_Status *status)) {
  OWNED call = enter(&(Arguments){"MPI_Mprobe", CALLER, comm_for(comm), RECEIVE, source, tag, WAITS});
  KEEP_STATUS(call);
  return leave(&call, REAL(Mprobe)(source, tag, comm, message, status), status);
}

WRAP(Improbe, (int source, int tag, Handle comm, int *has_one, void *message, MPI_Status *status)) {
  MPI_Status own_status;
  if (ring && status == MPI_STATUS_IGNORE) status = &own_status;
  int result = REAL(Improbe)(source, tag, comm, has_one, message, status);
  if (!ring || result != MPI_SUCCESS || !*has_one) return result;
  Arguments taken = {"MPI_Improbe", CALLER, comm_for(comm), RECEIVE, status->MPI_SOURCE, status->MPI_TAG, WAITS};
  Call *call = enter(&taken);
  return leave(&call, result, status);
}

/* Requests */

WRAP(Start, (MPI_Request *request)) {
  Call *call = ring && request ? call_of(*request) : NULL;
  issue(call);
  int result = REAL(Start)(request);
  if (result != MPI_SUCCESS) fail(call);
  return result;
}

WRAP(Startall, (int count, MPI_Request *handles)) {
  for (int i = 0; ring && handles && i < count; i++) issue(call_of(handles[i]));
  int result = REAL(Startall)(count, handles);
  for (int i = 0; ring && handles && result != MPI_SUCCESS && i < count; i++) fail(call_of(handles[i]));
  return result;
}

#define COMPLETER(Name, PARAMETERS, ARGUMENTS, count, before, ended, indices) \
  WRAP(Name, (LIST PARAMETERS, MPI_Status *statuses)) { \
    Completion it __attribute__((cleanup(conclude_if_thrown))); \
    find_calls(&it, count, handles, statuses); \
    before; \
    int result = REAL(Name)(LIST ARGUMENTS, it.statuses); \
    return conclude(&it, result, result == MPI_SUCCESS ? ended : 0, indices); \
  }
COMPLETER(Wait, (MPI_Request *handles), (handles), 1, wait_for(&it, WAIT), 1, NULL)
COMPLETER(Waitall, (int count, MPI_Request *handles), (count, handles), count, wait_for(&it, WAIT), count, NULL)
COMPLETER(Waitany, (int count, MPI_Request *handles, int *index), (count, handles, index), count,
          wait_for(&it, WAIT_FOR_ANY), 1, index)
COMPLETER(Waitsome, (int count, MPI_Request *handles, int *ended, int *indices), (count, handles, ended, indices),
          count, wait_for(&it, WAIT_FOR_ANY), *ended, indices)
COMPLETER(Test, (MPI_Request *handles, int *flag), (handles, flag), 1, , *flag != 0, NULL)
COMPLETER(Testall, (int count, MPI_Request *handles, int *flag), (count, handles, flag), count, , (*flag ? count : 0),
          NULL)
COMPLETER(Testany, (int count, MPI_Request *handles, int *index, int *flag), (count, handles, index, flag), count, ,
          *flag != 0, index)
COMPLETER(Testsome, (int count, MPI_Request *handles, int *ended, int *indices), (count, handles, ended, indices),
          count, , *ended, indices)
#if MPI_VERSION > 4 || (MPI_VERSION == 4 && MPI_SUBVERSION >= 1)
COMPLETER(Request_get_status_all, (int count, MPI_Request *handles, int *flag), (count, handles, flag), count, ,
          (*flag ? count : 0), NULL)
COMPLETER(Request_get_status_any, (int count, MPI_Request *handles, int *index, int *flag),
          (count, handles, index, flag), count, , *flag != 0, index)
COMPLETER(Request_get_status_some, (int count, MPI_Request *handles, int *ended, int *indices),
          (count, handles, ended, indices), count, , *ended, indices)
#endif

WRAP(Request_get_status, (Handle request, int *flag, MPI_Status *status)) {
  Completion it;
  MPI_Request handle = (MPI_Request)request;
  find_calls(&it, 1, &handle, status);
  int result = REAL(Request_get_status)(request, flag, it.statuses);
  return conclude(&it, result, result == MPI_SUCCESS && *flag, NULL);
}

WRAP(Cancel, (MPI_Request *request)) {
  if (ring && request) cancel(*request);
  return REAL(Cancel)(request);
}

WRAP(Request_free, (MPI_Request *request)) {
  if (ring && request) free_request(*request);
  return REAL(Request_free)(request);
}

/* What is not judged */

#define UNJUDGED(Name, what, PARAMETERS, ARGUMENTS) \
  WRAP(Name, PARAMETERS) { \
    if (ring) LEAVE_OUT(what); \
    return REAL(Name) ARGUMENTS; \
  }
#define ONE_SIDED "MPI's one-sided calls"
#define PARTITIONED(Name) \
  IN_MPI_4(UNJUDGED(Name, "MPI's partitioned messages", \
                    (void *buffer, int parts, MPI_Count count, Handle type, int peer, int tag, Handle comm, \
                     Handle info, void *request), \
                    (buffer, parts, count, type, peer, tag, comm, info, request)))
UNJUDGED(Win_create_dynamic, ONE_SIDED, (Handle info, Handle comm, void *window), (info, comm, window))
UNJUDGED(File_open, "MPI's I/O", (Handle comm, const char *name, int mode, Handle info, void *file),
         (comm, name, mode, info, file))
PARTITIONED(Psend_init)
PARTITIONED(Precv_init)

/* Where MPI has no Iagree, mpi4py makes this call of it. Iagree need not keep its place among the other calls. */
static void leave_out_if_iagree(Arguments *it) {
  if (it->sends.count != 1 || strcmp(it->reduction, "BAND") || KEY(it->sends.type) != KEY(MPI_INT)) return;
  if (strcmp(it->name, "MPI_Iallreduce") || !origin_in_a_binary(it->return_address)->is_mpi4py) return;
  LEAVE_OUT("mpi4py's Iagree, or an Iallreduce that looks like it");
  it->comm = NULL;
}

#define Count int
#define COUNTED(Name) Name
#include "counted.h"

#if HAS_LARGE_COUNTS /* which mpi4py uses wherever they exist */
#undef Count
#undef COUNTED
#define Count MPI_Count
#define COUNTED(Name) Name##_c
#include "counted.h"
#endif
