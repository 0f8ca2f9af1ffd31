#include <semaphore.h>

#include <string>
#include <thread>
#include <vector>

struct Price {
  int cents;
};

struct Order {
  std::string buyer;
  Price* price;
  int* fee;
  std::vector<int> sizes;
};

int total;
sem_t started, never;

void check(int amount) { total += amount; }

void stock(int shelf) {
  int waiting = shelf * 2;
  sem_post(&started);
  sem_wait(&never);
  total += waiting;
}

int charge(Order* order) {
  [[maybe_unused]] int a0 = 0, a1 = 1, a2 = 2, a3 = 3, a4 = 4, a5 = 5, a6 = 6, a7 = 7, a8 = 8, a9 = 9;
  [[maybe_unused]] int b0 = 0, b1 = 1, b2 = 2, b3 = 3, b4 = 4, b5 = 5, b6 = 6, b7 = 7, b8 = 8, b9 = 9;
  [[maybe_unused]] int c0 = 0, c1 = 1, c2 = 2, c3 = 3, c4 = 4, c5 = 5, c6 = 6, c7 = 7, c8 = 8, last_local = 9;
  for (int turn = 0; turn < 100000; turn++) a0 += turn & 1;
  if (order->price->cents > 500) {
    total = -1;
  }
  return order->price->cents + *order->fee;
}

int descend(int depth, Order* order) {
  if (depth == 0) return charge(order);
  return descend(depth - 1, order);
}

int main() {
  std::thread(stock, 21).detach();
  sem_wait(&started);
  Price price{250};
  Order order{"Ada <b>", &price, &total, std::vector<int>(120, 7)};
  total = 100;
  check(1);
  check(50);
  order.sizes[119] = 8;
  order.fee = nullptr;
  return descend(110, &order);
}
