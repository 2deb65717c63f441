#ifdef CATCH2_V3
#include <catch2/catch_session.hpp>
#include <catch2/catch_test_macros.hpp>
#else
#define CATCH_CONFIG_RUNNER
#include <catch2/catch.hpp>
#endif

#include "own_main.h"

TEST_CASE("good adds") {
  speak();
  WARN("a remark");
  SECTION("twice") { CHECK(1 + 1 == 2); }
}
TEST_CASE("good, with [odd] \"signs\" * <&>") { CHECK_NOFAIL(1 == 2); }
TEST_CASE("good as expected", "[!shouldfail]") { CHECK(1 == 2); }

TEST_CASE("bad compares", "[.]") {
  INFO("the context");
  CHECK(2 + 2 == 5);
}
TEST_CASE("bad throws", "[.]") { throw std::runtime_error("no halo"); }
TEST_CASE("bad surprise", "[.][!shouldfail]") { CHECK(true); }

TEST_CASE("crashes", "[.]") { std::raise(SIGKILL); }
TEST_CASE("segfaults", "[.]") { std::raise(SIGSEGV); }
TEST_CASE("leaves", "[.]") { std::exit(0); }
TEST_CASE("gives_up", "[.]") { std::exit(77); }
TEST_CASE("forks", "[.]") { CHECK(status_of_a_child() == 0); }
TEST_CASE("blocks", "[.]") {
  CHECK(!is_rank_1());
  wait_for_ever();
}
#ifdef SKIP
TEST_CASE("skips", "[.]") { SKIP("needs a card"); }
#endif

int main(int argc, char** argv) {
  return own_main(argc, argv, [](int count, char** words) { return Catch::Session().run(count, words); });
}
