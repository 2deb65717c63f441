/* Where a call was made: an address in a binary, or a line of Python. */

typedef struct {
  const char *file;
  int line;
  int64_t address;
} Place;

typedef struct {
  int64_t address;
  bool is_mpi4py;
  char file[];
} Origin;

static Table origins; /* by return address, or by Python's code object */

static struct {
  int (*is_initialized)(void), (*holds_the_gil)(void), (*take_the_gil)(void), (*line_of)(void *);
  void (*give_the_gil)(int), (*release)(void *), (*clear_error)(void);
  void *(*this_thread)(void), *(*frame)(void), *(*code_of)(void *), *(*caller_of)(void *);
  void *(*attribute)(void *, const char *);
  const char *(*text_of)(void *);
} python;

static void find_python(void) {
  python.is_initialized = dlsym(RTLD_DEFAULT, "Py_IsInitialized");
  python.holds_the_gil = dlsym(RTLD_DEFAULT, "PyGILState_Check");
  python.take_the_gil = dlsym(RTLD_DEFAULT, "PyGILState_Ensure");
  python.give_the_gil = dlsym(RTLD_DEFAULT, "PyGILState_Release");
  python.this_thread = dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
  python.frame = dlsym(RTLD_DEFAULT, "PyEval_GetFrame");
  python.line_of = dlsym(RTLD_DEFAULT, "PyFrame_GetLineNumber");
  python.caller_of = dlsym(RTLD_DEFAULT, "PyFrame_GetBack");
  python.attribute = dlsym(RTLD_DEFAULT, "PyObject_GetAttrString");
  python.text_of = dlsym(RTLD_DEFAULT, "PyUnicode_AsUTF8");
  python.clear_error = dlsym(RTLD_DEFAULT, "PyErr_Clear");
  python.release = dlsym(RTLD_DEFAULT, "Py_DecRef");
  python.code_of = dlsym(RTLD_DEFAULT, "PyFrame_GetCode"); /* the newest of them, from Python 3.9 */
}

static Origin *known_origin(const void *key) {
  LOCKED;
  return look_up(&origins, (uintptr_t)key);
}

static Origin *new_origin(const void *key, const char *file, int64_t address) {
  if (!file || strlen(file) >= PATH_MAX) file = "?";
  Origin *origin = allocate(sizeof(Origin) + strlen(file) + 1);
  origin->address = address;
  origin->is_mpi4py = strstr(file, "/mpi4py/MPI.") || strstr(file, "/mpi4py/util/");
  strcpy(origin->file, file);
  LOCKED;
  store(&origins, (uintptr_t)key, origin);
  return origin;
}

static Origin *origin_in_a_binary(const char *return_address) {
  Origin *origin = known_origin(return_address);
  if (origin) return origin;
  Dl_info symbol;
  struct link_map *map;
  char path[PATH_MAX];
  if (!dladdr1(return_address, &symbol, (void **)&map, RTLD_DL_LINKMAP)) return new_origin(return_address, NULL, 0);
  /* One byte back is inside the call, which may be the last thing on its line. */
  int64_t address = (uintptr_t)return_address - 1 - map->l_addr;
  return new_origin(return_address, realpath(*map->l_name ? map->l_name : "/proc/self/exe", path), address);
}

static Origin *origin_in_python(void *frame) {
  void *code = python.code_of(frame);
  Origin *origin = known_origin(code);
  if (origin) return python.release(code), origin;
  void *name = python.attribute(code, "co_filename"); /* the code is kept, so that its address stays its own */
  const char *file = name ? python.text_of(name) : NULL;
  if (!file) python.clear_error();
  origin = new_origin(code, file, 0);
  python.release(name);
  return origin;
}

static Place place_of(const void *return_address) {
  Origin *origin = origin_in_a_binary(return_address);
  Place place = {origin->file, 0, origin->address};
  if (!python.code_of || !python.is_initialized() || !python.this_thread()) return place;
  /* Another extension that has given up the GIL may hold a lock for which the GIL's holder waits. */
  if (!origin->is_mpi4py && !python.holds_the_gil()) return place;
  int gil = python.take_the_gil();
  for (void *frame = python.frame(); frame;) {
    origin = origin_in_python(frame);
    place = (Place){origin->file, python.line_of(frame), 0};
    if (!origin->is_mpi4py) break;
    python.release(frame = python.caller_of(frame)); /* a running frame stays alive */
  }
  python.give_the_gil(gil);
  return place;
}
