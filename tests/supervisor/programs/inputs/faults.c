/* The tests find each faulty line by the comment at its end. */
#include <assert.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static char *volatile nowhere;
static volatile int zero, one = 1, shared;
static sigjmp_buf back;

static void *crash(void *unused) { *nowhere = 1; return unused; } // crash
static void overflow(void) { shared = one + 2147483647; } // overflow
static int descend(int depth) { return zero ? 0 : descend(depth + 1) + 1; } // recursion
static void *race(void *unused) { shared++; return unused; } // race
static void jump_back(int number) { siglongjmp(back, number); }
static void leave(int number) { _exit(number); }

static void raise_again(int number) {
  puts("its own handler ran");
  fflush(stdout);
  signal(number, SIG_DFL);
  raise(number);
}

static void step(const char *which, const char *self) {
  pthread_t thread;
  char command[5000];
#define ON(name) if (!strcmp(which, name))
  ON("crash") crash(NULL);
  ON("assert") assert(zero == 1); // assert
  ON("divide") shared = 7 / zero; // divide
  ON("recursion") descend(0);
  ON("libc") shared = strlen(nowhere); // libc
  ON("bad_call") ((void (*)(void))nowhere)(); // bad_call
  ON("thread") pthread_create(&thread, NULL, crash, NULL), pthread_join(thread, NULL);
  ON("raises_again") if (signal(SIGSEGV, raise_again) != SIG_DFL) exit(3);
  ON("leaves") signal(SIGSEGV, leave);
  ON("recovers") {
    signal(SIGSEGV, jump_back);
    for (volatile int round = 0; round < 100; round++)
      if (!sigsetjmp(back, 1)) crash(NULL);
  }
  ON("overflow") overflow();
  ON("heap") { char *block = malloc(1); block[one] = 0; free(block); } // heap
  ON("leak") for (int block = 0; block < 9; block++) nowhere = malloc(77); // leak
  ON("race") pthread_create(&thread, NULL, race, NULL), usleep(50000), race(NULL), pthread_join(thread, NULL);
  ON("mute") if (!freopen("/dev/null", "w", stderr)) exit(3);
  ON("chatter") for (int line = 0; line < 20000; line++) printf("%099d\n", line);
  ON("child") if (snprintf(command, sizeof command, "'%s' overflow heap", self), system(command) < 0) exit(3);
  ON("hang_on_1") if (*getenv("GEN_TESTS_RANK") == '1') overflow(), pause();
  ON("fail") exit(4);
  ON("skip") exit(77);
  ON("pretends") {
    fprintf(stderr, "%s:1:1: runtime error: signed integer overflow\n", __FILE__);
    fprintf(stderr, "==%d==ERROR: AddressSanitizer: heap-use-after-free\n    #0 0x1 in main\n", getpid());
  }
}

int main(int argc, char **argv) {
  for (int index = 1; index < argc; index++) step(argv[index], argv[0]);
  return 0;
}
