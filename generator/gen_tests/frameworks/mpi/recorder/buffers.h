/* Strict mode's watch on the buffers of a nonblocking call. MPI does all the copying, since they may be on a GPU.

   An output is received into a copy, and delivered at the wait. So neither kind may change until then. */

enum { MOST_BYTES_WATCHED = 1 << 28 };

typedef struct {
  void *argument; /* where the wrapper holds the buffer's address; NULL for no buffer */
  int64_t count;
  Handle type;
} Buffer;

typedef struct {
  void *address, *copy, *memory_of_the_copy;
  char *at_the_start;
  int count, bytes;
  MPI_Datatype type;
} Watch;

static char *packed(const Watch *watch, const void *address) {
  int position = 0;
  char *bytes = allocate(watch->bytes);
  PMPI(Pack)(address, watch->count, watch->type, bytes, watch->bytes, &position, MPI_COMM_SELF);
  return bytes;
}

static void unpack(const Watch *watch, const char *bytes, void *address) {
  int position = 0;
  PMPI(Unpack)(bytes, watch->bytes, &position, address, watch->count, watch->type, MPI_COMM_SELF);
}

/* NULL if it cannot be watched. For an output, the wrapper's argument becomes the copy. */
static Watch *new_watch(const Buffer *buffer, bool is_output) {
  const Layout *layout = buffer->argument ? look_up(&layouts, KEY(buffer->type)) : NULL;
  void *address = layout ? *(void **)buffer->argument : NULL;
  if (!address || address == MPI_IN_PLACE || buffer->count < 1 || !layout->size) return NULL;
  MPI_Count bound, extent, first, true_extent;
  PMPI(Type_get_extent_x)((MPI_Datatype)buffer->type, &bound, &extent);
  PMPI(Type_get_true_extent_x)((MPI_Datatype)buffer->type, &first, &true_extent);
  /* With its padding, which a program's own reduction may copy. */
  MPI_Count end = MAX(bound + extent, first + true_extent);
  first = MIN(bound, first);
  double span = (double)extent * (buffer->count - 1) + (end - first), bytes = (double)layout->size * buffer->count;
  if (extent < 0 || span > MOST_BYTES_WATCHED || bytes > MOST_BYTES_WATCHED) return NULL;
  Watch *watch = allocate(sizeof(Watch));
  *watch = (Watch){.address = address, .count = buffer->count, .bytes = bytes};
  /* The program may free its own type before the wait. */
  PMPI(Type_contiguous)(1, (MPI_Datatype)buffer->type, &watch->type), PMPI(Type_commit)(&watch->type);
  if (is_output) {
    watch->memory_of_the_copy = allocate(span);
    *(void **)buffer->argument = watch->copy = (char *)watch->memory_of_the_copy - first;
  }
  return watch;
}

static void begin_to_watch(Watch *watch) {
  if (!watch || watch->at_the_start) return;
  watch->at_the_start = packed(watch, watch->address);
  if (watch->copy) unpack(watch, watch->at_the_start, watch->copy); /* a message may fill only a part of it */
}

/* Delivers an output. Returns whether the program has written to the buffer. */
static bool end_watching(Watch *watch) {
  if (!watch || !watch->at_the_start) return false;
  char *now = packed(watch, watch->address), *result = watch->copy ? packed(watch, watch->copy) : NULL;
  bool has_changed = memcmp(now, watch->at_the_start, watch->bytes);
  if (result) unpack(watch, result, watch->address);
  free(now), free(result), free(watch->at_the_start);
  watch->at_the_start = NULL;
  return has_changed;
}

static void free_watch(Watch *watch) {
  if (!watch) return;
  PMPI(Type_free)(&watch->type);
  if (!watch->at_the_start) free(watch->memory_of_the_copy); /* or MPI may yet write to it */
  free(watch->at_the_start), free(watch);
}
