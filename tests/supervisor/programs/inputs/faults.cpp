// The tests find each faulty line by the comment at its end.
#include <gtest/gtest.h>

int overflow(int one) { return one + 2147483647; }  // overflow

TEST(Dies, AsExpected) {
  EXPECT_DEATH(*(volatile int *)0 = 1, "");
  EXPECT_DEATH((overflow(1), abort()), "");
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH((overflow(1), abort()), "");
}

TEST(Expects, AReport) { EXPECT_DEATH((overflow(1), abort()), "signed integer overflow"); }

TEST(Then, Crashes) { *(volatile int *)0 = 1; }  // crash

TEST(Then, Overflows) { overflow(1); }

TEST(Then, Passes) {}
