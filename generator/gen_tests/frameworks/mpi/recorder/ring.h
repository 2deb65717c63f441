/* Writing entries as calls/entries.py reads them, into the file that calls/ring.py describes. */

enum { BLOCK = 1 << 15, RING = 64 * BLOCK, HEADER = 1 << 13 };
enum { CALL, WAIT, RETURNED, RAISED, UNSEEN, LEFT };
enum { WAIT_FOR_ANY = LEFT + 1, SETTLED, DOUBT, TOTALS, LEFT_OUT, UNWAITED, OVERWRITTEN };

static unsigned char *ring; /* NULL unless calls are being recorded */
static unsigned char entry[BLOCK - 2];
static size_t entry_length;

/* Guards all of the recorder's state. It is never held while a call blocks. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static __thread __attribute__((tls_model("initial-exec"))) bool holds_the_mutex;
static bool has_concurrent_threads;

static inline bool lock(void) {
  if (!has_concurrent_threads || holds_the_mutex) return false;
  pthread_mutex_lock(&mutex);
  return holds_the_mutex = true;
}

static inline void unlock(const bool *has_locked) {
  if (*has_locked) holds_the_mutex = false, pthread_mutex_unlock(&mutex);
}

/* Until the end of the block. */
#define LOCKED __attribute__((cleanup(unlock))) const bool has_locked = lock()

static void open_ring(const char *folder, const char *title) {
  char path[PATH_MAX], name[PATH_MAX + 8];
  if (snprintf(path, sizeof path, "%s/%d-mpi", folder, (int)getpid()) >= PATH_MAX) return;
  snprintf(name, sizeof name, "%s.calls", path);
  int file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (file < 0) return;
  /* The space is claimed now. A mapped page that a full disk cannot hold would be a SIGBUS later. */
  bool is_ours = !flock(file, LOCK_EX) && !posix_fallocate(file, 0, HEADER + RING);
  unsigned char *memory = is_ours ? mmap(NULL, HEADER + RING, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : MAP_FAILED;
  close(file); /* the mapping keeps the lock */
  if (memory == MAP_FAILED) return;
  uint16_t length = strlen(title);
  memcpy(mempcpy(memory + sizeof(uint64_t), &length, sizeof length), title, length);
  if (!rename(path, name)) ring = memory;
}

static inline void put(const void *bytes, size_t count) {
  memcpy(entry + entry_length, bytes, count);
  entry_length += count;
}
#define PUT(type, value) \
  ({ \
    type copy = (value); \
    memcpy(entry + entry_length, &copy, sizeof copy); \
    entry_length += sizeof copy; \
  })

static void begin_entry(int code) {
  entry_length = 0;
  PUT(uint8_t, code);
}

static void end_entry(void) {
  if (!ring) return;
  uint64_t *count = (uint64_t *)ring, written = *count;
  uint16_t length = entry_length;
  size_t room = BLOCK - written % BLOCK;
  if (sizeof length + length > room) {
    memset(ring + HEADER + written % RING, 0, room);
    __atomic_store_n(count, written += room, __ATOMIC_RELEASE);
  }
  memcpy(mempcpy(ring + HEADER + written % RING, &length, sizeof length), entry, length);
  __atomic_store_n(count, written + sizeof length + length, __ATOMIC_RELEASE);
}

/* Values in version 2 of Python's marshal format. */

static inline void put_marked(char mark, int32_t number) { PUT(char, mark), PUT(int32_t, number); }
static inline void put_tuple(int length) { put_marked('(', length); }
static inline void put_none(void) { PUT(char, 'N'); }

static inline void put_text(const char *text) {
  size_t length = strlen(text);
  put_marked('u', length);
  put(text, length);
}

enum { BITS_IN_A_DIGIT = 15 };

static void put_digits(const uint16_t *digits, int count) {
  while (count && !digits[count - 1]) count--;
  put_marked('l', count);
  put(digits, count * sizeof *digits);
}

static inline void put_number(int64_t number) {
  if (number <= INT32_MAX) return put_marked('i', number);
  uint16_t digits[5];
  for (int i = 0; i < 5; i++) digits[i] = number >> i * BITS_IN_A_DIGIT & 0x7fff;
  put_digits(digits, 5);
}

/* Says, once, that calls of some kind go unrecorded. */
#define LEAVE_OUT(what) \
  do { \
    static bool is_said; \
    LOCKED; \
    if (!is_said) begin_entry(LEFT_OUT), put_text(what), end_entry(); \
    is_said = true; \
  } while (0)
