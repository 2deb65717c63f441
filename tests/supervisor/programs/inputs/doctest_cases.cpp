#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include "own_main.h"

TEST_CASE("good adds") {
  speak();
  MESSAGE("a remark");
  SUBCASE("twice") { CHECK(1 + 1 == 2); }
}
TEST_CASE("good, with [odd] \"signs\" * <&>") { WARN(2 < 1); }
TEST_CASE("good as expected" * doctest::expected_failures(1)) { CHECK(1 == 2); }

TEST_CASE("bad compares") {
  INFO("the context");
  CHECK(2 + 2 == 5);
}
TEST_CASE("bad throws") { throw std::runtime_error("no halo"); }
TEST_CASE("bad surprise" * doctest::should_fail()) { CHECK(true); }

TEST_CASE("crashes") { std::raise(SIGKILL); }
TEST_CASE("segfaults") { std::raise(SIGSEGV); }
TEST_CASE("leaves") { std::exit(0); }
TEST_CASE("gives_up") { std::exit(77); }
TEST_CASE("forks") { CHECK(status_of_a_child() == 0); }
TEST_CASE("blocks") {
  REQUIRE(!is_rank_1());
  wait_for_ever();
}
TEST_CASE("stays in its case") {
  CHECK(!is_rank_1());
  wait_for_ever();
}
TEST_CASE("skips" * doctest::skip() * doctest::description("needs a card")) {}

int main(int argc, char** argv) {
  return own_main(argc, argv, [](int count, char** words) {
    doctest::Context context(count, words);
    if (is_set("MAIN", "ignores") || is_set("MAIN", "refuses")) context.addFilter("test-case", "good*");
    return context.run();
  });
}
