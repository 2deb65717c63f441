// What the cases of each framework share: their output, and the ways in which a main() may treat its arguments.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <stdexcept>
#include <string>

inline bool is_set(const char* variable, const std::string& value) {
  const char* found = std::getenv(variable);
  return found && found == value;
}

inline bool is_rank_1() { return is_set("GEN_TESTS_RANK", "1"); }

inline void speak() {
  std::cout << "said through cout" << std::endl;
  std::printf("said through printf\n");
  if (const char* tally = std::getenv("TALLY")) std::ofstream(tally, std::ios::app) << "ran\n";
}

inline void wait_for_ever() {
  for (;;) pause();
}

inline int status_of_a_child() {
  if (fork() == 0) std::exit(0);
  int status = -1;
  wait(&status);
  return status;
}

template <typename Run>
int own_main(int argc, char** argv, Run run) {
  if (is_set("MAIN", "never_runs")) return 0;
  if (is_set("MAIN", "refuses") && argc > 1) return 2;
  if (is_set("MAIN", "ignores")) argc = 1;
  int status = run(argc, argv);
  if (is_set("MAIN", "then_skips")) return 77;
  return is_set("MAIN", "drops") ? 0 : status;
}
