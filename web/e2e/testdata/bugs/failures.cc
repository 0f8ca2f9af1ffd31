// Fails in the way that its argument names.
#include <cstring>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

struct Shape {
  virtual ~Shape() = default;
  virtual int area() const { return side * side; }
  int side = 3;
};

static void check(int size) {
  if (size > 10) {
    throw std::length_error("too large");
  }
}

static int in_thread() {
  std::thread([] { check(11); }).join();
  return 0;
}

static int through_noexcept() noexcept {
  check(12);
  return 0;
}

static int rethrown() {
  try {
    check(13);
  } catch (...) {
    throw;
  }
  return 0;
}

static int carried() {
  std::exception_ptr saved;
  try {
    check(14);
  } catch (...) {
    saved = std::current_exception();
  }
  try {
    check(99);
  } catch (const std::exception&) {
  }
  std::rethrow_exception(saved);
}

static int unjoined() {
  try {
    check(15);
  } catch (const std::exception&) {
  }
  std::thread idle([] {});
  return 0;
}  // still joinable

static int freed_virtual() {
  Shape* shape = new Shape;
  std::vector<Shape*> scene{shape};
  delete shape;
  return scene[0]->area();
}

static int moved_from() {
  auto owner = std::make_unique<Shape>();
  auto thief = std::move(owner);
  return owner->side;
}

struct Counter {
  int count = 0;
  int next() { return ++count; }
};

static Counter* find_counter() { return nullptr; }

static int null_this() {
  Counter* counter = find_counter();
  return counter->next();
}

static int empty_vector() {
  std::vector<int> sizes{1, 2};
  sizes = std::vector<int>();
  return sizes[0];
}

int main(int, char** argv) {
#define MODE(name) if (std::strcmp(argv[1], #name) == 0) return name();
  MODE(in_thread) MODE(through_noexcept) MODE(rethrown) MODE(carried) MODE(unjoined)
  MODE(freed_virtual) MODE(moved_from) MODE(null_this) MODE(empty_vector)
}
