// The reader checks the pointer and then uses it, and the reloader can clear it in between.
// It almost never fails by itself: record it with chaos and until_failure.
#include <sched.h>

#include <cstdio>
#include <thread>

struct Config {
  int limit;
};

Config first{10}, second{20};
Config* volatile current = &first;

void parse_file() {
  for (int line = 0; line < 2000; line++) second.limit = line;
}

void reload() {
  for (int i = 0; i < 50; i++) {
    current = nullptr;
    parse_file();
    current = i % 2 ? &first : &second;
    sched_yield();
  }
}

int read_limit() {
  if (current == nullptr) return 0;
  sched_yield();
  Config* config = current;
  return config->limit;
}

int main() {
  std::thread reloader(reload);
  long sum = 0;
  for (int i = 0; i < 50; i++) sum += read_limit();
  reloader.join();
  std::printf("%ld\n", sum);
}
