/* Communicators, and the numbers by which their messages pair up.

   The nth message from one rank with one tag goes to the nth of the receives that take such a message. A receive with
   a wildcard is unsettled until it has ended, and so is every later one whose number depends on what that one took. */

enum { MOST_CHANNELS = 20000, MOST_UNSETTLED = 5000, MOST_TOTALS = 500 };

typedef struct {
  uint64_t count;
  pthread_t thread;
  bool is_in_doubt;
} Channel;

typedef struct Unsettled {
  uint64_t serial;
  int source, tag; /* those of its message, once it has ended */
  bool has_ended;
  pthread_t thread;
  struct Unsettled *next;
} Unsettled;

typedef struct {
  int references, size, rank, digits;
  int64_t lineage; /* the same on all its members, and on no other communicator of theirs */
  uint64_t calls, failed_calls, children;
  bool messages_are_in_doubt;
  Table channels, children_by_group;
  Unsettled *unsettled; /* oldest first */
  uint16_t *members;    /* a bit for each rank of the world, in digits */
  int in_the_world[];
} Comm;

static Table comms; /* by handle */
static int world_size;

static Comm *new_comm(int size, int rank, const int *in_the_world, uint64_t lineage) {
  Comm *comm = allocate(sizeof(Comm) + size * sizeof(int));
  *comm = (Comm){.references = 1, size, rank, world_size / BITS_IN_A_DIGIT + 1, lineage >> 1};
  comm->members = allocate(comm->digits * sizeof(uint16_t));
  for (int i = 0; i < size; i++) {
    int member = comm->in_the_world[i] = in_the_world[i];
    comm->members[member / BITS_IN_A_DIGIT] |= 1 << member % BITS_IN_A_DIGIT;
  }
  return comm;
}

static Comm *child_like(Comm *parent) {
  return new_comm(parent->size, parent->rank, parent->in_the_world, mixed(parent->lineage, ++parent->children));
}

static void release_comm(Comm *comm) {
  if (!comm || --comm->references) return;
  for (Unsettled *next; comm->unsettled; comm->unsettled = next) next = comm->unsettled->next, free(comm->unsettled);
  discard(&comm->channels), discard(&comm->children_by_group);
  free(comm->members), free(comm);
}

static Comm *learn_comm(MPI_Comm handle, uint64_t lineage) {
  int size, rank;
  MPI_Group group, world;
  PMPI(Comm_size)(handle, &size), PMPI(Comm_rank)(handle, &rank);
  PMPI(Comm_group)(handle, &group), PMPI(Comm_group)(MPI_COMM_WORLD, &world);
  int *ranks = allocate(2 * size * sizeof(int));
  for (int i = 0; i < size; i++) ranks[i] = i;
  PMPI(Group_translate_ranks)(group, size, ranks, world, ranks + size);
  PMPI(Group_free)(&group), PMPI(Group_free)(&world);
  Comm *comm = new_comm(size, rank, ranks + size, lineage);
  free(ranks);
  release_comm(store(&comms, KEY(handle), comm));
  return comm;
}

/* For a communicator in whose making only its own members took part, so that the parent cannot count it. */
static void learn_comm_of_a_group(MPI_Comm handle, Comm *parent, int tag) {
  Comm *comm = learn_comm(handle, 0);
  uint64_t key = mixed(parent->lineage, -1 - (int64_t)tag);
  for (int i = 0; i < comm->size; i++) key = mixed(key, comm->in_the_world[i]);
  uint64_t *count = look_up(&parent->children_by_group, key);
  if (!count) store(&parent->children_by_group, key, count = allocate(sizeof *count));
  comm->lineage = mixed(key, ++*count) >> 1;
}

static void put_group(const Comm *comm) {
  put_tuple(4), put_digits(comm->members, comm->digits), put_number(1), put_text(""), put_number(comm->lineage);
}

static void doubt_all_messages(Comm *comm, const char *reason) {
  if (comm->messages_are_in_doubt) return;
  comm->messages_are_in_doubt = true;
  begin_entry(DOUBT), put_tuple(6), put_group(comm), put_none(), put_none(), put_number(0);
  put_number(0), put_text(reason), end_entry();
}

/* NULL if its messages are not recorded. */
static Channel *channel_of(Comm *comm, bool sends, int peer, int tag) {
  uint64_t key = (uint64_t)tag << 32 | (uint64_t)peer << 1 | sends;
  Channel *channel = look_up(&comm->channels, key);
  if (!channel && comm->channels.size == MOST_CHANNELS) doubt_all_messages(comm, "they have too many different tags");
  if (comm->messages_are_in_doubt) return NULL;
  if (!channel) store(&comm->channels, key, channel = allocate(sizeof(Channel)));
  return channel->is_in_doubt ? NULL : channel;
}

/* From the message of that number on. */
static void doubt_messages(Comm *comm, bool sends, int peer, int tag, uint64_t number, const char *reason) {
  Channel *channel = channel_of(comm, sends, peer, tag);
  if (!channel) return;
  channel->is_in_doubt = true;
  begin_entry(DOUBT), put_tuple(6), put_group(comm);
  put_number(comm->in_the_world[sends ? comm->rank : peer]), put_number(comm->in_the_world[sends ? peer : comm->rank]);
  put_number(tag), put_number(number), put_text(reason), end_entry();
}

/* 0 if there is none to be sure of. */
static uint64_t next_number(Comm *comm, bool sends, int peer, int tag, pthread_t thread) {
  Channel *channel = channel_of(comm, sends, peer, tag);
  if (!channel) return 0;
  if (channel->count && has_concurrent_threads && !pthread_equal(channel->thread, thread))
    return doubt_messages(comm, sends, peer, tag, 1, "several threads use one tag"), 0;
  channel->thread = thread;
  return ++channel->count;
}

static bool may_be_taken_before(const Comm *comm, const Unsettled *end, int source, int tag) {
  for (const Unsettled *each = comm->unsettled; each != end; each = each->next)
    if ((each->source == source || each->source == MPI_ANY_SOURCE) && (each->tag == tag || each->tag == MPI_ANY_TAG))
      return true;
  return false;
}

static Unsettled *add_unsettled(Comm *comm, uint64_t serial, int source, int tag) {
  Unsettled **link = &comm->unsettled;
  int count = 0;
  for (; *link; count++) link = &(*link)->next;
  if (count == MOST_UNSETTLED)
    return doubt_all_messages(comm, "too many receives stay behind one with a wildcard"), NULL;
  *link = allocate(sizeof(Unsettled));
  **link = (Unsettled){serial, source, tag, false, pthread_self(), NULL};
  return *link;
}

static void write_settled(uint64_t serial, uint64_t number, int sender, int tag) {
  begin_entry(SETTLED), PUT(uint64_t, serial), PUT(uint64_t, number), PUT(int32_t, sender), PUT(int32_t, tag);
  end_entry();
}

/* `source` is MPI_PROC_NULL if the receive has taken nothing. */
static void settle(Comm *comm, Unsettled *ended, int source, int tag) {
  ended->source = source, ended->tag = tag, ended->has_ended = true;
  for (Unsettled **link = &comm->unsettled, *each; (each = *link);) {
    bool is_empty = each->source == MPI_PROC_NULL;
    if (!each->has_ended || (!is_empty && may_be_taken_before(comm, each, each->source, each->tag))) {
      link = &each->next;
      continue;
    }
    uint64_t number = is_empty ? 0 : next_number(comm, false, each->source, each->tag, each->thread);
    write_settled(each->serial, number, is_empty ? 0 : comm->in_the_world[each->source], each->tag);
    *link = each->next;
    free(each);
  }
}

/* Only of what is beyond doubt, since the entry that said otherwise may have been lost too. */
static void write_totals(const Comm *comm) {
  if (comm->size < 2 || comm->failed_calls) return;
  bool are_known = !comm->messages_are_in_doubt && !comm->unsettled && comm->channels.size <= MOST_TOTALS;
  FOR_EACH(slot, &comm->channels) are_known &= !((Channel *)slot->value)->is_in_doubt;
  begin_entry(TOTALS), put_tuple(3), put_group(comm), put_number(comm->calls);
  if (!are_known) return put_none(), end_entry();
  put_tuple(comm->channels.size);
  FOR_EACH(slot, &comm->channels) {
    put_tuple(4), put_number(slot->key & 1), put_number(comm->in_the_world[(uint32_t)slot->key >> 1]);
    put_number(slot->key >> 32), put_number(((Channel *)slot->value)->count);
  }
  end_entry();
}
