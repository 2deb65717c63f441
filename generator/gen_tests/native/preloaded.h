/* For a library that gen_tests preloads. Needs _GNU_SOURCE. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

/* Takes this library out of LD_PRELOAD, so that what the process starts is left alone. */
static void leave_ld_preload(void) {
  Dl_info self;
  const char *list = getenv("LD_PRELOAD");
  if (!list || !dladdr((void *)leave_ld_preload, &self)) return;
  const char *entry = strstr(list, self.dli_fname);
  if (!entry) return;
  const char *rest = entry + strlen(self.dli_fname);
  if (*rest && *rest != ':') return;
  if (entry > list) entry--; /* with the colon before it, or else the one after */
  else if (*rest) rest++;
  char others[strlen(list) + 1];
  strcpy(mempcpy(others, list, entry - list), rest);
  if (*others) setenv("LD_PRELOAD", others, 1);
  else unsetenv("LD_PRELOAD");
}
