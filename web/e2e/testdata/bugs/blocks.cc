// Heap blocks with different lives.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>
#include <string>
#include <thread>
#include <vector>

int global;

int main() {
  int local = 0;
  int* numbers = new int[10];
  int* inner = numbers + 4;
  char* small = static_cast<char*>(malloc(24));
  char* fence = static_cast<char*>(malloc(24));
  char* grown = static_cast<char*>(realloc(small, 3000));
  char* resized = static_cast<char*>(malloc(5000));
  resized = static_cast<char*>(realloc(resized, 9000));
  char* large = static_cast<char*>(malloc(1 << 22));
  char* middle = large + 100000;
  free(large);
  char* stale = static_cast<char*>(malloc(200));
  free(stale);
  char* recycled = static_cast<char*>(malloc(200));
  long* foreign = nullptr;
  std::thread([&] { foreign = new long(5); }).join();
  delete foreign;
  auto shared = std::make_shared<long>(3);
  std::vector<int> sizes(50);
  int& first = sizes[0];
  sizes.resize(5000);
  int* past = numbers + 10;
  if (fork() == 0) {
    delete[] numbers;
    _exit(0);  // child
  }
  wait(nullptr);
  const void* all[] = {&local, inner, fence, grown, middle, recycled, &first, past};
  return all[0] == nullptr;  // end
}
