// A GoogleTest suite with one failing test of each kind.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <stdexcept>
#include <string>
#include <thread>

struct Config { std::string host; int timeout_ms; int retries; };
static int to_ms(int seconds) { return seconds * 100; }
static Config parse(const char *host, int seconds, int retries) { return {host, to_ms(seconds), retries}; }
static int budget_ms(const Config &c) { return c.timeout_ms * (c.retries + 1); }
static int half(int n) { return n / 2; }
static double share(double total) { return total / 3; }
static bool is_even(int n) { return n % 2 == 0; }
static std::string greeting() { return "hullo"; }
static int checked(int n) {
  if (n > 2) throw std::out_of_range("too many");
  return n;
}

TEST(Config, Passes) { EXPECT_EQ(parse("a", 0, 0).timeout_ms, 0); }
TEST(Config, Budget) {
  Config c = parse("db", 3, 2);
  EXPECT_EQ(c.host, "db");
  EXPECT_EQ(budget_ms(c), 9000);
}
TEST(Config, Reversed) {
  Config c = parse("db", 4, 2);
  ASSERT_EQ(4000,
            c.timeout_ms);
}
TEST(Kinds, Less) { EXPECT_LT(half(30), 10); }
TEST(Kinds, Near) { EXPECT_NEAR(share(12), 3.0, 0.1); }
TEST(Kinds, Truth) {
  int count = half(14);
  EXPECT_TRUE(is_even(count)) << "an odd count";
}
TEST(Kinds, Text) { EXPECT_EQ(greeting(), "hello"); }
TEST(Kinds, Matcher) { EXPECT_THAT(half(18), testing::Gt(20)); }
TEST(Kinds, Loop) {
  for (int n : {2, 4, 5, 6}) EXPECT_EQ(half(n) * 2, n);
}
TEST(Kinds, Throws) {
  EXPECT_THROW(checked(7), std::out_of_range);
  checked(3);
}
TEST(Kinds, Thread) {
  std::thread([] { EXPECT_EQ(half(8), 5); }).join();
}

static void expect_half(int n, int want) { EXPECT_EQ(half(n), want); }
TEST(Kinds, Helper) {
  expect_half(4, 2);
  expect_half(6, 4);
  expect_half(8, 4);
}

struct Halves : testing::TestWithParam<int> {};
TEST_P(Halves, Exact) { EXPECT_TRUE(is_even(GetParam())); }
INSTANTIATE_TEST_SUITE_P(Small, Halves, testing::Values(2, 3, 4));

template <class T> struct Wide : testing::Test {};
using Widths = testing::Types<long, short>;
TYPED_TEST_SUITE(Wide, Widths, );
TYPED_TEST(Wide, Size) { EXPECT_GE(sizeof(TypeParam), 4u); }

struct Store {
  MOCK_METHOD(void, put, (int));
};
TEST(Mock, WrongArgument) {
  Store store;
  EXPECT_CALL(store, put(3)).Times(testing::AnyNumber());
  store.put(half(10));
}
TEST(Mock, NeverCalled) {
  Store store;
  EXPECT_CALL(store, put(4));
}

TEST(Dying, Dies) { EXPECT_DEATH(abort(), ""); }
TEST(Dying, Exits) { EXPECT_EXIT(exit(3), testing::ExitedWithCode(3), ""); }
TEST(Dying, Survives) { EXPECT_DEATH(half(2), ""); }

TEST(Crash, Null) {
  Config *none = getenv("NO_SUCH_VARIABLE") ? new Config : nullptr;
  EXPECT_EQ(budget_ms(*none), 1);
}
