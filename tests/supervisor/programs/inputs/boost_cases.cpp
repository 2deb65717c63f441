#define BOOST_TEST_MODULE cases
#define BOOST_TEST_DYN_LINK
#define BOOST_TEST_NO_MAIN
#include <boost/test/unit_test.hpp>

#include "own_main.h"

namespace utf = boost::unit_test;

struct Silencer {
  Silencer() {
    if (is_set("MAIN", "silences")) utf::unit_test_log.set_threshold_level(utf::log_nothing);
  }
};
BOOST_TEST_GLOBAL_FIXTURE(Silencer);

boost::test_tools::assertion_result has_a_card(utf::test_unit_id) {
  boost::test_tools::assertion_result answer(false);
  answer.message() << "needs a card";
  return answer;
}

BOOST_AUTO_TEST_SUITE(good, *utf::label("quick"))
BOOST_AUTO_TEST_CASE(adds) {
  speak();
  BOOST_TEST_MESSAGE("a remark");
  BOOST_TEST(1 + 1 == 2);
}
using Pairs = std::tuple<std::pair<int, char*>>;
BOOST_AUTO_TEST_CASE_TEMPLATE(odd, T, Pairs) { BOOST_WARN(2 < 1); }
BOOST_AUTO_TEST_CASE(as_expected, *utf::expected_failures(1)) { BOOST_TEST(1 == 2); }
BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(bad, *utf::disabled())
BOOST_AUTO_TEST_CASE(compares) {
  BOOST_TEST_INFO("the context");
  BOOST_TEST(2 + 2 == 5);
}
BOOST_AUTO_TEST_CASE(throws) { throw std::runtime_error("no halo"); }
BOOST_AUTO_TEST_CASE(surprise, *utf::expected_failures(1)) {
  BOOST_ERROR("one");
  BOOST_ERROR("one too many");
}
BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_CASE(crashes, *utf::disabled()) { std::raise(SIGKILL); }
BOOST_AUTO_TEST_CASE(segfaults, *utf::disabled()) { std::raise(SIGSEGV); }
BOOST_AUTO_TEST_CASE(leaves, *utf::disabled()) { std::exit(0); }
BOOST_AUTO_TEST_CASE(gives_up, *utf::disabled()) { std::exit(77); }
BOOST_AUTO_TEST_CASE(forks, *utf::disabled()) { BOOST_TEST(status_of_a_child() == 0); }
BOOST_AUTO_TEST_CASE(blocks, *utf::disabled()) {
  BOOST_TEST(!is_rank_1());
  wait_for_ever();
}
BOOST_AUTO_TEST_CASE(skips, *utf::disabled() * utf::precondition(has_a_card)) {}

int main(int argc, char** argv) {
  return own_main(argc, argv, [](int count, char** words) { return utf::unit_test_main(init_unit_test, count, words); });
}
