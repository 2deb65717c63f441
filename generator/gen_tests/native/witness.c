/* Preloaded into a row's program. It leaves files for the supervisor, named by the pid, in the job's live folder:
 *
 *   PID.fault      the last fatal signal, and the stack at which it came
 *   PID.sanitizer  all that a sanitizer's shared runtime has printed, wherever that went
 *   PID.alone      the program's libraries, if it has ended in order and never had a child
 *
 * A fork leaves nothing, since it may be meant to die, as in a death test.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "preloaded.h"

static pid_t owner;
static char fault_file[PATH_MAX], sanitizer_file[PATH_MAX], alone_file[PATH_MAX];

/* Bare system calls, because sanitizers intercept libc's functions, and may be in the middle of a report. */
static int is_owner(void) { return owner == syscall(SYS_getpid); }

static int open_file(const char *path, int how) {
  return syscall(SYS_openat, AT_FDCWD, path, O_WRONLY | O_CREAT | O_CLOEXEC | how, 0666);
}

static int put(int file, const char *text) {
  const volatile char *end = text;
  while (*end) end++;
  return syscall(SYS_write, file, text, end - text) == end - text;
}

#include "witness_faults.h"

static int has_missed_a_print;
static void (*next_on_print)(const char *);

void __sanitizer_on_print(const char *text) {
  int error = errno, file = is_owner() ? open_file(sanitizer_file, O_APPEND) : -1;
  if (file < 0 || !put(file, text)) has_missed_a_print = 1;
  if (file >= 0) syscall(SYS_close, file);
  errno = error;
  if (next_on_print) next_on_print(text);
}

static int hears_sanitizers;

__attribute__((constructor)) static void begin(void) {
  const int error = errno;
  leave_ld_preload();
  char **variable = variable_at(FOLDER_VARIABLE);
  if (!variable) return;
  const char *folder = *variable + sizeof FOLDER_VARIABLE;
  snprintf(fault_file, PATH_MAX, "%s/%d.fault", folder, getpid());
  snprintf(sanitizer_file, PATH_MAX, "%s/%d.sanitizer", folder, getpid());
  snprintf(alone_file, PATH_MAX, "%s/%d.alone", folder, getpid());
  Dl_info first, self;
  hears_sanitizers = dladdr(dlsym(RTLD_DEFAULT, "__sanitizer_on_print"), &first) && dladdr((void *)begin, &self) &&
                     first.dli_fbase == self.dli_fbase;
  next_on_print = dlsym(RTLD_NEXT, "__sanitizer_on_print");
  dlerror(); /* which the program must not find set */
  owner = getpid();
  watch_signals(next_on_print || !hears_sanitizers);
  errno = error;
}

static int has_had_children(void) {
  struct rusage ended;
  struct sigaction action;
  siginfo_t any;
  sigaction(SIGCHLD, NULL, &action);
  if (action.sa_handler == SIG_IGN || action.sa_flags & SA_NOCLDWAIT) return 1; /* they would leave no trace */
  return getrusage(RUSAGE_CHILDREN, &ended) || ended.ru_minflt || !waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT);
}

static int list_library(struct dl_phdr_info *library, size_t size, void *file) {
  put(*(int *)file, library->dlpi_name);
  put(*(int *)file, "\n");
  return 0;
}

__attribute__((destructor)) static void end(void) {
  if (!is_owner() || !hears_sanitizers || has_missed_a_print || has_had_children()) return;
  int file = open_file(alone_file, O_TRUNC);
  if (file < 0) return;
  dl_iterate_phdr(list_library, &file);
  syscall(SYS_close, file);
}
