/* What a datatype holds. MPI matches types by their sequences of elements, whatever lies between those in memory. */

enum { MOST_RUNS = 16, MOST_COUNTS = 512 };

typedef struct {
  const char *kind; /* as in "float64"; BYTE matches any */
  int size;
  int64_t length;
} Run;

typedef struct {
  bool is_predefined;
  int64_t size;
  int runs; /* more than MOST_RUNS if they are not known */
  Run run[MOST_RUNS];
} Layout;

/* What a call sends to each peer, or receives from each. */
typedef struct {
  Handle type; /* 0 for nothing */
  int64_t count;
  const void *counts; /* if there is one for each rank */
  size_t width;       /* of those */
} Data;

static const char BYTE[] = "byte";
static Table layouts; /* by handle. MPI is never asked about another, which may be invalid */

static void append(Layout *whole, const Layout *part, int64_t times) {
  if (part->runs > MOST_RUNS) whole->runs = MOST_RUNS + 1;
  for (; times > 0 && part->runs && whole->runs <= MOST_RUNS; times--)
    for (int i = 0; i < part->runs && whole->runs <= MOST_RUNS; i++) {
      Run run = part->run[i];
      if (part->runs == 1) run.length *= times, times = 1;
      if (whole->runs && whole->run[whole->runs - 1].kind == run.kind) whole->run[whole->runs - 1].length += run.length;
      else if (whole->runs++ < MOST_RUNS) whole->run[whole->runs - 1] = run;
    }
}

static int64_t size_of(MPI_Datatype type) {
  MPI_Count size = 0;
  if (type != MPI_DATATYPE_NULL) PMPI(Type_size_x)(type, &size); /* which an MPI has for a type that it lacks */
  return size;
}

static void predefine(MPI_Datatype type, const Layout *layout) {
  Layout *kept = memcpy(allocate(sizeof(Layout)), layout, sizeof(Layout));
  kept->is_predefined = true;
  kept->size = size_of(type);
  free(store(&layouts, KEY(type), kept));
}

/* MPI_LONG and MPI_INT64_T are different types to MPI. Nobody is harmed by that, so they get one name. */
static void predefine_numbers(const char *const kinds[5], const MPI_Datatype *types, size_t count) {
  for (size_t i = 0; i < count; i++) {
    int size = size_of(types[i]), power = 0;
    while (1 << power < size) power++;
    if (size == 1 << power) predefine(types[i], &(Layout){.runs = 1, .run = {{kinds[power], size, 1}}});
  }
}

static void predefine_pair(MPI_Datatype pair, MPI_Datatype first, MPI_Datatype second) {
  Layout layout = {0}, *one = look_up(&layouts, KEY(first)), *other = look_up(&layouts, KEY(second));
  if (!one || !other || pair == MPI_DATATYPE_NULL) return;
  append(&layout, one, 1), append(&layout, other, 1);
  predefine(pair, &layout);
}

static void learn_predefined_types(void) {
  static const char *const ints[] = {BYTE, "int16", "int32", "int64", "int128"};
  static const char *const uints[] = {BYTE, "uint16", "uint32", "uint64", "uint128"};
  static const char *const floats[] = {BYTE, "float16", "float32", "float64", "float128"};
  const MPI_Datatype with_sign[] = {MPI_BYTE, MPI_PACKED, MPI_CHAR, MPI_SIGNED_CHAR, MPI_SHORT, MPI_INT, MPI_LONG,
                                    MPI_LONG_LONG, MPI_INT8_T, MPI_INT16_T, MPI_INT32_T, MPI_INT64_T, MPI_AINT};
  const MPI_Datatype without[] = {MPI_C_BOOL, MPI_UNSIGNED_CHAR, MPI_UNSIGNED_SHORT, MPI_UNSIGNED, MPI_UNSIGNED_LONG,
                                  MPI_UNSIGNED_LONG_LONG, MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T, MPI_UINT64_T};
  const MPI_Datatype reals[] = {MPI_FLOAT, MPI_DOUBLE, MPI_LONG_DOUBLE};
  predefine_numbers(ints, with_sign, COUNT_OF(with_sign));
  predefine_numbers(uints, without, COUNT_OF(without));
  predefine_numbers(floats, reals, COUNT_OF(reals));
  predefine_pair(MPI_C_FLOAT_COMPLEX, MPI_FLOAT, MPI_FLOAT);
  predefine_pair(MPI_C_DOUBLE_COMPLEX, MPI_DOUBLE, MPI_DOUBLE);
  predefine_pair(MPI_CXX_FLOAT_COMPLEX, MPI_FLOAT, MPI_FLOAT);
  predefine_pair(MPI_CXX_DOUBLE_COMPLEX, MPI_DOUBLE, MPI_DOUBLE);
  predefine_pair(MPI_2INT, MPI_INT, MPI_INT);
  predefine_pair(MPI_SHORT_INT, MPI_SHORT, MPI_INT);
  predefine_pair(MPI_LONG_INT, MPI_LONG, MPI_INT);
  predefine_pair(MPI_FLOAT_INT, MPI_FLOAT, MPI_INT);
  predefine_pair(MPI_DOUBLE_INT, MPI_DOUBLE, MPI_INT);
}

/* How a type was made. MPI lets only the newer functions ask that of one with large counts. */
typedef struct {
  MPI_Count ints, addresses, counts, types;
  int combiner;
} Envelope;

static Envelope envelope_of(MPI_Datatype type) {
  Envelope found = {0};
#if HAS_LARGE_COUNTS
  PMPI(Type_get_envelope_c)(type, &found.ints, &found.addresses, &found.counts, &found.types, &found.combiner);
#else
  int ints, addresses, types;
  PMPI(Type_get_envelope)(type, &ints, &addresses, &types, &found.combiner);
  found.ints = ints, found.addresses = addresses, found.types = types;
#endif
  return found;
}

static Layout layout_of(MPI_Datatype type) {
  Layout *known = look_up(&layouts, KEY(type)), layout = {.size = size_of(type)};
  if (known && known->is_predefined) return *known;
  Envelope made = envelope_of(type);
  if (!made.types) return (Layout){.size = layout.size, .runs = layout.size ? MOST_RUNS + 1 : 0};
  int *ints = allocate(made.ints * sizeof *ints);
  MPI_Aint *addresses = allocate(made.addresses * sizeof *addresses);
  MPI_Count *counts = allocate(made.counts * sizeof *counts);
  MPI_Datatype *parts = allocate(made.types * sizeof *parts);
#if HAS_LARGE_COUNTS
  PMPI(Type_get_contents_c)(type, made.ints, made.addresses, made.counts, made.types, ints, addresses, counts, parts);
#else
  PMPI(Type_get_contents)(type, made.ints, made.addresses, made.types, ints, addresses, parts);
#endif
  for (MPI_Count i = 0; i < made.types; i++) {
    Layout part = layout_of(parts[i]);
    if (made.combiner == MPI_COMBINER_STRUCT) append(&layout, &part, made.counts ? counts[1 + i] : ints[1 + i]);
    else if (part.size) append(&layout, &part, layout.size / part.size);
    Envelope inner = envelope_of(parts[i]);
    if (inner.types || inner.combiner == MPI_COMBINER_STRUCT) PMPI(Type_free)(&parts[i]);
  }
  free(ints), free(addresses), free(counts), free(parts);
  return layout;
}

static void learn_type(MPI_Datatype type) {
  LOCKED;
  Layout *known = look_up(&layouts, KEY(type));
  if (known && known->is_predefined) return;
  Layout layout = layout_of(type);
  layout.is_predefined = false;
  if (layout.runs > MOST_RUNS) layout = (Layout){.size = layout.size, .runs = 1, .run = {{BYTE, 1, layout.size}}};
  free(store(&layouts, KEY(type), memcpy(allocate(sizeof layout), &layout, sizeof layout)));
}

static void forget_type(MPI_Datatype type) {
  LOCKED;
  Layout *known = look_up(&layouts, KEY(type));
  if (known && !known->is_predefined) free(take_out(&layouts, KEY(type)));
}

static int64_t count_for(const Data *data, int rank) {
  if (!data->counts) return data->count;
  return data->width == sizeof(int) ? ((const int *)data->counts)[rank] : ((const MPI_Count *)data->counts)[rank];
}

static void put_data(const Data *data, int ranks) {
  const Layout *layout = data->type ? look_up(&layouts, KEY(data->type)) : NULL;
  int counts = data->width ? ranks : 1;
  if (!layout || counts > MOST_COUNTS || (data->width && !data->counts)) return put_none();
  put_tuple(2), put_tuple(layout->runs);
  for (const Run *run = layout->run; run < layout->run + layout->runs; run++)
    put_tuple(3), put_text(run->kind), put_number(run->size), put_number(run->length);
  put_tuple(counts);
  for (int rank = 0; rank < counts; rank++) put_number(count_for(data, rank));
}

static const char *reduction_named(Handle op) {
#define NAMED(name) if (KEY(op) == KEY(MPI_##name)) return #name
  NAMED(SUM); NAMED(MAX); NAMED(MIN); NAMED(PROD); NAMED(LAND); NAMED(LOR); NAMED(LXOR);
  NAMED(BAND); NAMED(BOR); NAMED(BXOR); NAMED(MAXLOC); NAMED(MINLOC); NAMED(OP_NULL);
  return "its own reduction";
}
