/* When they report to a file, Catch2 and Boost.Test crash in their static destructors if a case calls exit(), or a
   child that it has forked does. This gives such a process the status that it would have had without us. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "preloaded.h"

static pid_t first_process;
static int asked_for;

__attribute__((constructor)) static void begin(void) {
  first_process = getpid();
  leave_ld_preload();
}

static void on_crash(int number) {
  fflush(NULL);
  if (asked_for || getpid() != first_process) _exit(asked_for);
  /* If all cases are over, this crash is the program's own, and must not become a pass. */
  fputs("gen_tests: the program had called exit(0) when it crashed\n", stderr);
  signal(number, SIG_DFL);
  raise(number);
}

/* A return from main() does not come here. */
void exit(int status) {
  asked_for = status;
  signal(SIGSEGV, on_crash);
  signal(SIGBUS, on_crash);
  ((void (*)(int))dlsym(RTLD_NEXT, "exit"))(status);
  __builtin_unreachable();
}
