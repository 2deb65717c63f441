/* Preloaded while a program lists its cases. If its main() has kept our arguments from Catch2 or doctest, this ends it
   before its first case, so that no case runs twice.

   Just before a case, both swap the stack for signals, and keep the old one. Handlers of crashes, such as an MPI's, only
   set or only read it. */
#define _GNU_SOURCE
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

int sigaltstack(const stack_t *stack, stack_t *old) {
  if (stack && old && !(stack->ss_flags & SS_DISABLE)) _exit(1);
  return syscall(SYS_sigaltstack, stack, old);
}
