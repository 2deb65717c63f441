/* Part of witness.c: noting the stack of a fatal signal, before it takes the course that the program has chosen.
 *
 * Our handler stays in front of the program's. sigaction() and signal() hide it, since MPIs and language runtimes
 * install theirs only where they find none.
 */
#include <sys/prctl.h>
#include <ucontext.h>
#include <unwind.h>

enum {
  MOST_FRAMES = 100,
  MOST_CAUGHT = 8, /* a program that catches more uses faults for its work, as a JVM does */
  SECONDS_TO_UNWIND = 3,
  BYTES_OF_STACK = 1 << 20, /* the program's own handler runs on it too */
};

static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP};
static char is_watched[NSIG];
static struct sigaction chosen[NSIG];

extern int __sigaction(int, const struct sigaction *, struct sigaction *); /* libc's, past any interceptor */

static int next_sigaction(int number, const struct sigaction *action, struct sigaction *old) {
  static int (*next)(int, const struct sigaction *, struct sigaction *);
  if (!next) next = dlsym(RTLD_NEXT, "sigaction");
  return next(number, action, old);
}

struct walk {
  int file, frames;
};

/* A line for each frame: whether a signal came there, the address in its file, the nearest symbol, and the file. */
static _Unwind_Reason_Code write_frame(struct _Unwind_Context *context, void *argument) {
  struct walk *walk = argument;
  int was_interrupted = 0;
  char *address = (char *)_Unwind_GetIPInfo(context, &was_interrupted);
  if (!was_interrupted) address--; /* from after the call into it */
  Dl_info symbol;
  struct link_map *library;
  if (dladdr1(address, &symbol, (void **)&library, RTLD_DL_LINKMAP)) {
    static char path[PATH_MAX], line[2 * PATH_MAX];
    if (!realpath(*library->l_name ? library->l_name : "/proc/self/exe", path)) *path = 0;
    snprintf(line, sizeof line, "%d\t%lx\t%.999s\t%s\n", was_interrupted, (unsigned long)(address - library->l_addr),
             symbol.dli_sname ? symbol.dli_sname : "", path);
    put(walk->file, line);
  } else if (was_interrupted) {
    put(walk->file, "1\t0\t\t\n");
  }
  return ++walk->frames < MOST_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* After a call through a bad pointer there is no frame to unwind from, but the caller is known. */
static void return_from_bad_call(const siginfo_t *info, mcontext_t *registers) {
#ifdef __x86_64__
  if (info->si_signo != SIGSEGV || (greg_t)info->si_addr != registers->gregs[REG_RIP]) return;
  registers->gregs[REG_RIP] = *(greg_t *)registers->gregs[REG_RSP] - 1;
  registers->gregs[REG_RSP] += sizeof(greg_t);
#endif
}

/* In a silent fork, because unwinding a damaged process may crash or block. */
static void note_fault(int number, const siginfo_t *info, ucontext_t *context) {
  long child = syscall(SYS_clone, 0, 0, 0, 0, 0);
  if (child) {
    while (child > 0 && syscall(SYS_wait4, child, NULL, __WALL, NULL) < 0 && errno == EINTR) continue;
    return;
  }
  syscall(SYS_prctl, PR_SET_DUMPABLE, 0, 0, 0, 0); /* no core of ours */
  const struct sigaction die = {.sa_handler = SIG_DFL};
  for (int each = 1; each < NSIG; each++) __sigaction(each, &die, NULL);
  const unsigned long long none = 0;
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &none, NULL, sizeof none);
  alarm(SECONDS_TO_UNWIND);
  syscall(SYS_close, 0); /* the program may have used up its descriptors */
  struct walk walk = {open_file(fault_file, O_TRUNC), 0};
  char line[16];
  snprintf(line, sizeof line, "%d\n", number);
  put(walk.file, line);
  return_from_bad_call(info, &context->uc_mcontext);
  _Unwind_Backtrace(write_frame, &walk);
  syscall(SYS_exit_group, 0);
}

static void on_fatal_signal(int number, siginfo_t *info, void *context) {
  static int caught, is_noting;
  const int error = errno;
  const struct sigaction action = chosen[number];
  if (is_owner()) {
    if (action.sa_handler == SIG_DFL || (caught < MOST_CAUGHT && ++caught)) {
      /* Threads that crash together take turns. Not for ever, since this one may have interrupted itself. */
      const struct timespec pause = {0, 10 * 1000 * 1000};
      for (int turn = 0; turn < 100 * SECONDS_TO_UNWIND && __sync_lock_test_and_set(&is_noting, 1); turn++)
        syscall(SYS_nanosleep, &pause, NULL);
      note_fault(number, info, context);
      if (action.sa_handler != SIG_DFL) __sync_lock_release(&is_noting);
    } else if (caught == MOST_CAUGHT && ++caught) {
      syscall(SYS_unlinkat, AT_FDCWD, fault_file, 0); /* it is no longer the last */
    }
  }
  errno = error;
  if (action.sa_handler != SIG_DFL) {
    action.sa_sigaction(number, info, context);
    return;
  }
  /* It arrives once we have returned, so the core shows the fault itself. */
  __sigaction(number, &action, NULL);
  const long process = syscall(SYS_getpid), thread = syscall(SYS_gettid);
  if (syscall(SYS_rt_tgsigqueueinfo, process, thread, number, info)) syscall(SYS_tgkill, process, thread, number);
}

static struct sigaction in_front_of(int number, const struct sigaction *action) {
  if (action->sa_sigaction != on_fatal_signal) chosen[number] = *action;
  struct sigaction ours = chosen[number];
  if (ours.sa_handler == SIG_DFL) ours.sa_flags = 0;
  ours.sa_flags |= SA_SIGINFO | SA_ONSTACK;
  ours.sa_sigaction = on_fatal_signal;
  return ours;
}

/* UCX goes past us, and puts ours back before it raises the signal again. If ours then led to it, that would not end. */
static int is_displaced(int number) {
  struct sigaction now;
  next_sigaction(number, NULL, &now);
  return now.sa_handler != SIG_DFL && now.sa_handler != SIG_IGN && now.sa_sigaction != on_fatal_signal;
}

int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
  if (number < 1 || number >= NSIG || !is_watched[number]) return next_sigaction(number, action, old);
  const struct sigaction before = chosen[number];
  struct sigaction ours;
  /* Not in a child, which after vfork shares our memory. */
  if (action && action->sa_handler != SIG_IGN && is_owner() && !is_displaced(number)) {
    ours = in_front_of(number, action);
    action = &ours;
  }
  const int failed = next_sigaction(number, action, old);
  if (!failed && old && old->sa_sigaction == on_fatal_signal) *old = before;
  return failed;
}

sighandler_t signal(int number, sighandler_t handler) {
  if (number < 1 || number >= NSIG || !is_watched[number] || handler == SIG_ERR) {
    static sighandler_t (*next)(int, sighandler_t);
    if (!next) next = dlsym(RTLD_NEXT, "signal");
    return next(number, handler);
  }
  struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART}, old;
  return sigaction(number, &action, &old) ? SIG_ERR : old.sa_handler;
}

/* A sanitizer that has taken a signal reports the crash itself. */
static void watch_signals(int has_sanitizer) {
  signal(0, SIG_ERR); /* looks up the next one now, which a handler could not do safely */
  for (size_t index = 0; index < sizeof fatal_signals / sizeof *fatal_signals; index++) {
    const int number = fatal_signals[index];
    struct sigaction action;
    if (__sigaction(number, NULL, &action) || (has_sanitizer && action.sa_handler != SIG_DFL)) continue;
    is_watched[number] = 1;
    if (action.sa_handler != SIG_IGN) action = in_front_of(number, &action);
    next_sigaction(number, &action, NULL);
  }
  stack_t stack; /* on which the main thread can still handle the overflow of its own */
  if (sigaltstack(NULL, &stack) || !(stack.ss_flags & SS_DISABLE)) return;
  stack = (stack_t){.ss_size = BYTES_OF_STACK};
  stack.ss_sp = mmap(NULL, BYTES_OF_STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (stack.ss_sp != MAP_FAILED) sigaltstack(&stack, NULL);
}
