// The reloader clears the pointer while it parses, and the reader takes no lock.
// The gap is so short that a plain recording passes: record it with chaos and until_failure.
#include <sched.h>

#include <cstdio>
#include <thread>

struct Config {
  int limit;
};

Config loaded{10};
Config* current = &loaded;

void parse_file() {
  for (int line = 0; line < 2000; line++) loaded.limit = line;
}

void reload() {
  for (int i = 0; i < 50; i++) {
    current = nullptr;
    parse_file();
    current = &loaded;
    sched_yield();
  }
}

int read_limit() {
  sched_yield();
  return current->limit;
}

int main() {
  std::thread reloader(reload);
  long sum = 0;
  for (int i = 0; i < 50; i++) sum += read_limit();
  reloader.join();
  std::printf("%ld\n", sum);
}
