/* The wrappers of the calls that take counts. Included once for each `Count`, with the SUFFIX of their names. */

/* Messages */

#define SENDING(name, how, held) \
  {name, CALLER, comm_for(comm), SEND, target, tag, how, held, .sends = {type, count}, .input = {&buffer, count, type}}
#define RECEIVING(name) \
  {name, CALLER, comm_for(comm), RECEIVE, source, tag, WAITS, \
   .receives = {type, count}, .output = {&buffer, count, type}}

/* In strict mode, a standard send becomes a synchronous one. */
#define SENDER(Name, IName, how, held) \
  WRAP(COUNTED(Name), (const void *buffer, Count count, Handle type, int target, int tag, Handle comm)) { \
    OWNED call = enter(&(Arguments)SENDING("MPI_" #Name, how, held)); \
    return leave(&call, OR_IF_HELD(call, Name, Ssend)(buffer, count, type, target, tag, comm), NULL); \
  } \
  WRAP(COUNTED(IName), \
       (const void *buffer, Count count, Handle type, int target, int tag, Handle comm, MPI_Request *request)) { \
    OWNED call = start(&(Arguments)SENDING("MPI_" #IName, how, held), comm); \
    return follow(&call, OR_IF_HELD(call, IName, Issend)(buffer, count, type, target, tag, comm, request), request); \
  } \
  WRAP(COUNTED(Name##_init), \
       (const void *buffer, Count count, Handle type, int target, int tag, Handle comm, MPI_Request *request)) { \
    OWNED call = prepare(&(Arguments)SENDING("MPI_" #Name "_init", how, held)); \
    int result = OR_IF_HELD(call, Name##_init, Ssend_init)(buffer, count, type, target, tag, comm, request); \
    return follow(&call, result, request); \
  }
#define OR_IF_HELD(call, Name, Synchronous) (call && call->is_held ? REAL(COUNTED(Synchronous)) : REAL(COUNTED(Name)))

SENDER(Ssend, Issend, WAITS, false)
SENDER(Send, Isend, MAY_WAIT, true)
SENDER(Rsend, Irsend, MAY_WAIT, false)
SENDER(Bsend, Ibsend, NEVER_WAITS, false)

WRAP(COUNTED(Recv), (void *buffer, Count count, Handle type, int source, int tag, Handle comm, MPI_Status *status)) {
  OWNED call = enter(&(Arguments)RECEIVING("MPI_Recv"));
  KEEP_STATUS(call);
  return leave(&call, REAL(COUNTED(Recv))(buffer, count, type, source, tag, comm, status), status);
}

WRAP(COUNTED(Irecv), (void *buffer, Count count, Handle type, int source, int tag, Handle comm, MPI_Request *request)) {
  OWNED call = start(&(Arguments)RECEIVING("MPI_Irecv"), comm);
  return follow(&call, REAL(COUNTED(Irecv))(buffer, count, type, source, tag, comm, request), request);
}

WRAP(COUNTED(Recv_init),
     (void *buffer, Count count, Handle type, int source, int tag, Handle comm, MPI_Request *request)) {
  OWNED call = prepare(&(Arguments)RECEIVING("MPI_Recv_init"));
  return follow(&call, REAL(COUNTED(Recv_init))(buffer, count, type, source, tag, comm, request), request);
}

#define EXCHANGER(Name, IName, PARAMETERS, ARGUMENTS, sent, received) \
  WRAP(COUNTED(Name), (LIST PARAMETERS, int source, int rtag, Handle comm, MPI_Status *status)) { \
    __attribute__((cleanup(leave_both_if_thrown))) Exchange both = \
        exchange("MPI_" #Name, CALLER, comm, target, stag, (Data){LIST sent}, source, rtag, (Data){LIST received}); \
    begin_wait(WAIT, both.calls, 2, false); \
    KEEP_STATUS(both.calls[1]); \
    int result = REAL(COUNTED(Name))(LIST ARGUMENTS, source, rtag, comm, status); \
    return leave(&both.calls[1], leave(&both.calls[0], result, NULL), status); \
  } \
  IN_MPI_4(WRAP(COUNTED(IName), (LIST PARAMETERS, int source, int rtag, Handle comm, MPI_Request *request)) { \
    Exchange both = \
        exchange("MPI_" #IName, CALLER, comm, target, stag, (Data){LIST sent}, source, rtag, (Data){LIST received}); \
    return let_go(both, REAL(COUNTED(IName))(LIST ARGUMENTS, source, rtag, comm, request)); \
  })

EXCHANGER(Sendrecv, Isendrecv,
          (const void *in, Count scount, Handle stype, int target, int stag, void *out, Count rcount, Handle rtype),
          (in, scount, stype, target, stag, out, rcount, rtype), (stype, scount), (rtype, rcount))
EXCHANGER(Sendrecv_replace, Isendrecv_replace, (void *buffer, Count count, Handle type, int target, int stag),
          (buffer, count, type, target, stag), (type, count), (type, count))

/* Collective calls. `in` and `out` are the buffers, and s and r stand for sent and received. */

#define COUNTED_COLLECTIVE(Name, IName, ...) \
  COLLECTIVE_IN_ALL_FORMS(Name, IName, COUNTED(Name), COUNTED(IName), COUNTED(Name##_init), __VA_ARGS__)
#define SENDS(type, count, pieces) \
  it.sends = (Data){type, count}, it.input = (Buffer){&in, (int64_t)(count) * (pieces), type}
#define RECEIVES(type, count, pieces) \
  it.receives = (Data){type, count}, it.output = (Buffer){&out, (int64_t)(count) * (pieces), type}
#define FOR_EACH_RANK(type, counts) (Data){type, 0, counts, sizeof(Count)}
#define IS_ROOT ((it.peer = root) == it.comm->rank)
#define SIZE it.comm->size

COUNTED_COLLECTIVE(Bcast, Ibcast, (void *out, Count count, Handle type, int root, Handle comm),
                   (out, count, type, root, comm), {
                     if (IS_ROOT)
                       it.sends = (Data){type, count}, it.input = (Buffer){&out, count, type};
                     else
                       RECEIVES(type, count, 1);
                   })

#define REDUCES(pieces) it.reduction = reduction_named(op), SENDS(type, count, pieces), RECEIVES(type, count, 1)
#define REDUCER(Name, IName, describe) \
  COUNTED_COLLECTIVE(Name, IName, (const void *in, void *out, Count count, Handle type, Handle op, Handle comm), \
                     (in, out, count, type, op, comm), describe)
REDUCER(Allreduce, Iallreduce, { REDUCES(1); if (count > 0) it.waiting = WAITS; leave_out_if_iagree(&it); })
REDUCER(Scan, Iscan, { REDUCES(1); })
REDUCER(Exscan, Iexscan, { REDUCES(1); if (!it.comm->rank) it.output.argument = NULL; })
REDUCER(Reduce_scatter_block, Ireduce_scatter_block, {
  REDUCES(SIZE);
  if (in == MPI_IN_PLACE) it.output.count *= SIZE;
})

COUNTED_COLLECTIVE(Reduce, Ireduce,
                   (const void *in, void *out, Count count, Handle type, Handle op, int root, Handle comm),
                   (in, out, count, type, op, root, comm), {
                     REDUCES(1);
                     if (!IS_ROOT) it.output.argument = NULL;
                   })

COUNTED_COLLECTIVE(Reduce_scatter, Ireduce_scatter,
                   (const void *in, void *out, const Count *counts, Handle type, Handle op, Handle comm),
                   (in, out, counts, type, op, comm), {
                     it.reduction = reduction_named(op), it.sends = FOR_EACH_RANK(type, counts);
                     it.receives = (Data){type, count_for(&it.sends, it.comm->rank)};
                   })

#define EVEN_PARAMETERS const void *in, Count scount, Handle stype, void *out, Count rcount, Handle rtype
#define EVEN_ARGUMENTS in, scount, stype, out, rcount, rtype
COUNTED_COLLECTIVE(Gather, Igather, (EVEN_PARAMETERS, int root, Handle comm), (EVEN_ARGUMENTS, root, comm), {
  if (in != MPI_IN_PLACE) SENDS(stype, scount, 1);
  if (IS_ROOT) RECEIVES(rtype, rcount, SIZE);
})
COUNTED_COLLECTIVE(Scatter, Iscatter, (EVEN_PARAMETERS, int root, Handle comm), (EVEN_ARGUMENTS, root, comm), {
  if (IS_ROOT) SENDS(stype, scount, SIZE);
  if (out != MPI_IN_PLACE) RECEIVES(rtype, rcount, 1);
})
#define AMONG_ALL(pieces) { \
  RECEIVES(rtype, rcount, SIZE); \
  if (in == MPI_IN_PLACE) it.sends = it.receives; \
  else SENDS(stype, scount, pieces); \
  if (rcount > 0) it.waiting = WAITS; \
}
COUNTED_COLLECTIVE(Allgather, Iallgather, (EVEN_PARAMETERS, Handle comm), (EVEN_ARGUMENTS, comm), AMONG_ALL(1))
COUNTED_COLLECTIVE(Alltoall, Ialltoall, (EVEN_PARAMETERS, Handle comm), (EVEN_ARGUMENTS, comm), AMONG_ALL(SIZE))

#define GATHERV_PARAMETERS \
  const void *in, Count scount, Handle stype, void *out, const Count *rcounts, const void *offsets, Handle rtype
#define GATHERV_ARGUMENTS in, scount, stype, out, rcounts, offsets, rtype
COUNTED_COLLECTIVE(Gatherv, Igatherv, (GATHERV_PARAMETERS, int root, Handle comm), (GATHERV_ARGUMENTS, root, comm), {
  if (in != MPI_IN_PLACE) SENDS(stype, scount, 1);
  if (IS_ROOT) it.receives = FOR_EACH_RANK(rtype, rcounts);
})
COUNTED_COLLECTIVE(Allgatherv, Iallgatherv, (GATHERV_PARAMETERS, Handle comm), (GATHERV_ARGUMENTS, comm), {
  it.receives = FOR_EACH_RANK(rtype, rcounts);
  if (in == MPI_IN_PLACE) it.sends = (Data){rtype, count_for(&it.receives, it.comm->rank)};
  else SENDS(stype, scount, 1);
})
COUNTED_COLLECTIVE(Scatterv, Iscatterv,
                   (const void *in, const Count *scounts, const void *offsets, Handle stype, void *out, Count rcount,
                    Handle rtype, int root, Handle comm),
                   (in, scounts, offsets, stype, out, rcount, rtype, root, comm), {
                     if (IS_ROOT) it.sends = FOR_EACH_RANK(stype, scounts);
                     if (out != MPI_IN_PLACE) RECEIVES(rtype, rcount, 1);
                   })

/* The w forms have arrays of types where the v forms have a handle, which is as wide. */
#define ALLTOALLV_PARAMETERS (const void *in, const Count *scounts, const void *soffsets, Handle stype, void *out, \
                              const Count *rcounts, const void *roffsets, Handle rtype, Handle comm)
#define ALLTOALLV_ARGUMENTS (in, scounts, soffsets, stype, out, rcounts, roffsets, rtype, comm)
COUNTED_COLLECTIVE(Alltoallv, Ialltoallv, ALLTOALLV_PARAMETERS, ALLTOALLV_ARGUMENTS, {
  it.receives = FOR_EACH_RANK(rtype, rcounts);
  it.sends = in == MPI_IN_PLACE ? it.receives : FOR_EACH_RANK(stype, scounts);
})

/* Of these, only the order is compared. */
COUNTED_COLLECTIVE(Alltoallw, Ialltoallw, ALLTOALLV_PARAMETERS, ALLTOALLV_ARGUMENTS, {})
COUNTED_COLLECTIVE(Neighbor_allgather, Ineighbor_allgather, (EVEN_PARAMETERS, Handle comm), (EVEN_ARGUMENTS, comm), {})
COUNTED_COLLECTIVE(Neighbor_alltoall, Ineighbor_alltoall, (EVEN_PARAMETERS, Handle comm), (EVEN_ARGUMENTS, comm), {})
COUNTED_COLLECTIVE(Neighbor_allgatherv, Ineighbor_allgatherv, (GATHERV_PARAMETERS, Handle comm),
                   (GATHERV_ARGUMENTS, comm), {})
COUNTED_COLLECTIVE(Neighbor_alltoallv, Ineighbor_alltoallv, ALLTOALLV_PARAMETERS, ALLTOALLV_ARGUMENTS, {})
COUNTED_COLLECTIVE(Neighbor_alltoallw, Ineighbor_alltoallw, ALLTOALLV_PARAMETERS, ALLTOALLV_ARGUMENTS, {})

/* What is not judged */

#define WINDOW_MAKER(Name) \
  UNJUDGED(COUNTED(Name), ONE_SIDED, (MPI_Aint size, Count unit, Handle info, Handle comm, void *base, void *window), \
           (size, unit, info, comm, base, window))
WINDOW_MAKER(Win_allocate)
WINDOW_MAKER(Win_allocate_shared)
UNJUDGED(COUNTED(Win_create), ONE_SIDED,
         (void *base, MPI_Aint size, Count unit, Handle info, Handle comm, void *window),
         (base, size, unit, info, comm, window))
