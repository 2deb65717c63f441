// Each suite goes right or wrong in its own way, and a row picks one with --gtest_filter.
#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <stdexcept>
#include <string>

std::string program;

testing::AssertionResult InOwnWords(const char*, int) { return testing::AssertionFailure() << "off by a mile"; }

void WaitForAReplyThatNeverComes() { pause(); }

TEST(Good, Adds) { SUCCEED(); }
TEST(Good, Multiplies) { EXPECT_EQ(2 * 3, 6); }
TEST(Good, NeedsACard) { GTEST_SKIP() << "Expected a card & found 0%"; }
TEST(Good, DISABLED_Later) { FAIL(); }
TEST(Good, Dies) { EXPECT_DEATH(std::abort(), ""); }
TEST(Good, PrintsLikeAFailure) { puts("[ RUN      ] Made.Up\n[  FAILED  ] Made.Up (0 ms)"); }
TEST(Good, RunsAFailingBinary) { EXPECT_NE(std::system(("'" + program + "' --gtest_filter=Bad.*").c_str()), 0); }

class Sizes : public testing::TestWithParam<int> {};
TEST_P(Sizes, Adds) { EXPECT_GT(GetParam(), 0); }
INSTANTIATE_TEST_SUITE_P(Good, Sizes, testing::Values(1, 2));

TEST(Bad, Compares) { EXPECT_EQ(2 + 2, 5); }
TEST(Bad, Throws) { throw std::runtime_error("out of cheese"); }
TEST(Bad, InOwnWords) { EXPECT_PRED_FORMAT1(InOwnWords, 1); }
TEST(Bad, Skips) { GTEST_SKIP() << "not today"; }
TEST(Bad, Passes) {}

TEST(Odd, InOwnWords) { EXPECT_PRED_FORMAT1(InOwnWords, 1); }
TEST(Crash, Passes) {}
TEST(Crash, Segfaults) { std::raise(SIGSEGV); }
TEST(Leaves, Early) { std::exit(0); }
TEST(Hangs, Forever) { WaitForAReplyThatNeverComes(); }

struct LeavesInSetUp : testing::Test {
  static void SetUpTestSuite() { std::exit(0); }
};
TEST_F(LeavesInSetUp, Unreached) {}

struct BadTearDown : testing::Test {
  static void TearDownTestSuite() { ADD_FAILURE() << "left a mess"; }
};
TEST_F(BadTearDown, Passes) {}

int main(int argc, char** argv) {
  program = argv[0];
  if (std::getenv("RETURN_AT_ONCE")) return 0;
  testing::InitGoogleTest(&argc, argv);
  const int status = RUN_ALL_TESTS();
  return std::getenv("DROP_THE_STATUS") ? 0 : status;
}
