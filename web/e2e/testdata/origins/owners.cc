// A vector is built where an earlier call has left pointers that lead nowhere.
#include <memory>
#include <vector>

static void litter() {
  [[maybe_unused]] volatile long words[64];
  for (int i = 0; i < 64; i++) words[i] = 0x1000 * (i + 1);
}

static int fill() {
  std::vector<std::unique_ptr<int>> owners;
  owners.push_back(std::make_unique<int>(7));
  return *owners[0] - 7;  // filled
}

int main() {
  litter();
  return fill();
}
