/* Reaching the MPI library. The recorder is not linked to it, since Python loads it late and a script never. */

/* Handles are ints in MPICH and pointers in Open MPI. At full width, they pass unharmed even to the wrong MPI. */
typedef uintptr_t Handle;
#define KEY(handle) ((uint64_t)(sizeof(MPI_Comm) == 4 ? (uint32_t)(Handle)(handle) : (Handle)(handle)))

/* Also in a library that was loaded for a Python module alone. */
static void *find_symbol(void *first, const char *name) {
  void *found = dlsym(first, name);
  Dl_info self;
  struct link_map *ours = NULL;
  if (found || !dladdr1((void *)find_symbol, &self, (void **)&ours, RTLD_DL_LINKMAP)) return found;
  for (struct link_map *map = ours->l_next; map && !found; map = map->l_next) {
    void *object = dlopen(map->l_name, RTLD_LAZY | RTLD_NOLOAD);
    if (object && !(found = dlsym(object, name))) dlclose(object);
  }
  return found;
}

#define FOUND_ONCE(first, name) ({ static void *found; found ? found : (found = find_symbol(first, name)); })
/* For the recorder's own calls. */
#define PMPI(name) ((__typeof__(&PMPI_##name))FOUND_ONCE(RTLD_DEFAULT, "PMPI_" #name))
/* What the program would have called without us, which may be another tool. */
#define NEXT(name, like) ((__typeof__(&like))FOUND_ONCE(RTLD_NEXT, name))

#ifdef OPEN_MPI /* whose constants, such as MPI_INT, are addresses in the library */
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, global) ((type)FOUND_ONCE(RTLD_DEFAULT, #global))
#define IS_FOR_OPEN_MPI true
#else
#define IS_FOR_OPEN_MPI false
#endif

#define HAS_LARGE_COUNTS (MPI_VERSION >= 4)
#define HAS_MPI_4_CALLS (MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5)

/* The names of all our wrappers, as the linker gathers them. */
#define WRAPS(variable, name) static const char *const variable __attribute__((used, section("wrapped"))) = name
extern const char *const __start_wrapped[] __attribute__((visibility("hidden")));
extern const char *const __stop_wrapped[] __attribute__((visibility("hidden")));

/* A record that lacks some of the calls would accuse a correct program. */
static bool sees_every_call(void) {
  Dl_info self, first;
  dladdr((void *)sees_every_call, &self);
  for (const char *const *name = __start_wrapped; name < __stop_wrapped; name++) {
    const ElfW(Sym) *symbol = NULL;
    if (!dladdr1(dlsym(RTLD_DEFAULT, *name), &first, (void **)&symbol, RTLD_DL_SYMENT)) return false;
    if (first.dli_fbase != self.dli_fbase && symbol && symbol->st_shndx != SHN_UNDEF) return false;
  }
  return !find_symbol(RTLD_DEFAULT, "mpi_send_"); /* Fortran's bindings go round us */
}

static bool is_the_expected_mpi(void) {
  Dl_info library;
  if (!dladdr((void *)PMPI(Init), &library) || strstr(library.dli_fname, "libmpi_abi")) return false;
  return IS_FOR_OPEN_MPI == (find_symbol(RTLD_DEFAULT, "ompi_mpi_comm_world") != NULL);
}
