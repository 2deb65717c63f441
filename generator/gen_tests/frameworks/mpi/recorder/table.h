/* A hash table from 64-bit keys to pointers. */

typedef struct Slot {
  uint64_t key;
  void *value;
  struct Slot *next;
} Slot;

typedef struct {
  Slot **chains;
  size_t width, size;
} Table;

#define FOR_EACH(slot, table) \
  for (size_t chain = 0; chain < (table)->width; chain++) \
    for (Slot *slot = (table)->chains[chain]; slot; slot = slot->next)

static void *allocate(size_t bytes) {
  void *memory = calloc(1, bytes ? bytes : 1);
  if (memory) return memory;
  fputs("gen_tests: no memory is left for the record of MPI's calls\n", stderr);
  abort();
}

static uint64_t mixed(uint64_t one, uint64_t other) {
  uint64_t bits = (one * 0x9e3779b97f4a7c15u) ^ other;
  bits = (bits ^ bits >> 31) * 0xd6e8feb86659fd93u;
  return bits ^ bits >> 32;
}

static Slot **link_to(Table *table, uint64_t key) {
  Slot **link = &table->chains[mixed(key, 0) & (table->width - 1)];
  while (*link && (*link)->key != key) link = &(*link)->next;
  return link;
}

static void *look_up(Table *table, uint64_t key) {
  Slot *slot = table->size ? *link_to(table, key) : NULL;
  return slot ? slot->value : NULL;
}

static void *take_out(Table *table, uint64_t key) {
  Slot **link = table->size ? link_to(table, key) : NULL, *slot = link ? *link : NULL;
  if (!slot) return NULL;
  void *value = slot->value;
  *link = slot->next;
  table->size--;
  free(slot);
  return value;
}

static void widen(Table *table) {
  Table wider = {.width = table->width ? 4 * table->width : 16, .size = table->size};
  wider.chains = allocate(wider.width * sizeof(Slot *));
  for (size_t chain = 0; chain < table->width; chain++)
    for (Slot *slot = table->chains[chain], *next; slot; slot = next) {
      next = slot->next;
      slot->next = NULL;
      *link_to(&wider, slot->key) = slot;
    }
  free(table->chains);
  *table = wider;
}

/* Returns the value that the key had. */
static void *store(Table *table, uint64_t key, void *value) {
  void *earlier = take_out(table, key);
  if (table->size++ == table->width) widen(table);
  Slot *slot = *link_to(table, key) = allocate(sizeof(Slot));
  *slot = (Slot){key, value, NULL};
  return earlier;
}

/* Frees the values too. */
static void discard(Table *table) {
  for (size_t chain = 0; chain < table->width; chain++)
    while (table->chains[chain]) free(take_out(table, table->chains[chain]->key));
  free(table->chains);
}
