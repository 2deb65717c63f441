/* For a library that gen_tests preloads. Needs _GNU_SOURCE. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Not getenv and setenv: bash has its own, which do nothing before its main(). */
static char **variable_at(const char *name) {
  size_t length = strlen(name);
  for (char **each = environ; each && *each; each++)
    if (!strncmp(*each, name, length) && (*each)[length] == '=') return each;
  return NULL;
}

/* Takes one entry out of a variable that is a list. Returns whether that was its last, and the variable is gone. */
static int take_out_of(const char *name, const char *item) {
  char **variable = variable_at(name);
  if (!variable) return 0;
  const char *list = *variable + strlen(name) + 1, *entry = strstr(list, item);
  if (!entry) return 0;
  const char *rest = entry + strlen(item);
  if (*rest && *rest != ':') return 0;
  if (entry == list && !*rest) {
    do variable[0] = variable[1];
    while (*variable++);
    return 1;
  }
  if (entry > list) entry--; /* with the colon before it, or else the one after */
  else rest++;
  /* A copy, since sanitizers read the original through /proc. Not from malloc, where it could count as a leak. */
  char *shorter = mmap(NULL, strlen(*variable), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (shorter == MAP_FAILED) return 0;
  strcpy(mempcpy(shorter, *variable, entry - *variable), rest);
  *variable = shorter;
  return 0;
}

/* Takes this library out of LD_PRELOAD, so that what the process starts is left alone. */
static void leave_ld_preload(void) {
  Dl_info self;
  if (dladdr((void *)leave_ld_preload, &self) && take_out_of("LD_PRELOAD", self.dli_fname))
    take_out_of("ASAN_OPTIONS", "verify_asan_link_order=0");
}
