// Two transfers take the same two locks in opposite orders.
#include <barrier>
#include <mutex>
#include <thread>

struct Account {
  std::mutex lock;
  long balance = 100;
};

Account savings, checking;
std::barrier both_started(2);

void transfer(Account& from, Account& to, long amount) {
  std::lock_guard hold_from(from.lock);
  both_started.arrive_and_wait();
  std::lock_guard hold_to(to.lock);
  from.balance -= amount;
  to.balance += amount;
}

int main() {
  std::thread in(transfer, std::ref(savings), std::ref(checking), 10);
  std::thread out(transfer, std::ref(checking), std::ref(savings), 20);
  in.join();
  out.join();
}
