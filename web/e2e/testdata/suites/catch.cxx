// A Catch2 suite with one failing test of each kind.
#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_macros.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include <cstdlib>
#include <stdexcept>

static int half(int n) { return n / 2; }
static int checked(int n) {
  if (n > 2) throw std::out_of_range("too many");
  return n;
}

TEST_CASE("passes") { REQUIRE(half(4) == 2); }
TEST_CASE("may fail", "[!mayfail]") { CHECK(half(4) == 3); }
TEST_CASE("halves a number") { REQUIRE(half(30) == 16); }
TEST_CASE("in sections") {
  SECTION("small") { CHECK(1 == half(2)); }
  SECTION("large") { CHECK(51 == half(100)); }
}
TEST_CASE("a loop whose name is so long that the console reporter has to wrap it over two lines") {
  for (int n : {2, 4, 5, 6}) CHECK(half(n) * 2 == n);
}
TEST_CASE("throws") { checked(3); }
TEST_CASE("crashes", "[.]") {
  int *none = getenv("NO_SUCH_VARIABLE") ? new int : nullptr;
  CHECK(half(*none) == 1);
}
