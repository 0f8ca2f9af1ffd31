// Nothing crashes, but the invoice should come to 9,500 cents.
#include <cstdio>
#include <vector>

struct Line {
  const char* item;
  int cents;
  int quantity;
};

struct Invoice {
  long total = 0;

  void add(const Line& line) {
    total += line.cents * line.quantity;
  }

  void refund(const Line& line) {
    total = -line.cents * line.quantity;
  }
};

Invoice invoice;

int main() {
  const std::vector<Line> lines{{"paper", 500, 4}, {"ink", 2500, 2}, {"stapler", 1500, 1}, {"desk lamp", 4000, 1}};
  for (const Line& line : lines) {
    if (line.cents == 1500) {
      invoice.refund(line);
    } else {
      invoice.add(line);
    }
  }
  std::printf("total: %ld cents\n", invoice.total);
}
