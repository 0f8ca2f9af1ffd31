#include <string>
#include <thread>
#include <vector>

struct Item {
  std::string name;
  int *price;
};

int calls;
volatile long turns;

void spin() {
  for (;;) turns = turns + 1;
}

int twice(int x) {
  calls++;  // counts
  return 2 * x;
}

int total(const std::vector<Item> &items) {
  int sum = 0;  // starts
  for (auto &item : items) {
    sum += twice(*item.price);  // crashes
  }
  return sum;
}

int main() {
  int nut = 3, bolt = 4;
  std::vector<Item> items{{"nut", &nut}, {"bolt", &bolt}};
  for (int i = 0; i < 1000000; i++) {
    turns = i;  // loops
  }
  std::thread([&] {
    total(items);
    items[1].price = nullptr;  // spoils
  }).join();
  return total(items);  // sums
}
