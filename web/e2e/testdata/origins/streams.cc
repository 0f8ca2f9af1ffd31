#include <iomanip>
#include <iostream>
#include <string>

static int twice(int x) { return x + 2; }
static double half(double x) { return x / 4; }

int main(int argc, char**) {
  int n = twice(argc + 1233);
  double h = half(argc);
  std::string name = "bolt";
  name[0] = 'c' + argc;  // spoils the name
  std::cout << "n=" << std::setw(6) << n << '\n';
  std::cout << "h=" << h << std::endl;
  std::cout << "name " + name << '\n';
  std::string line = "text: " + std::to_string(n);
  std::cout << line << '\n';
}
