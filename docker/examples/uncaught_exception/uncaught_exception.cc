// Started by run.sh, which hides its failure. The last page is one too far.
#include <cstdio>
#include <string>
#include <vector>

size_t last_page(const std::vector<std::string>& pages, size_t hidden) {
  size_t count = pages.size() - hidden;
  return count;
}

void show(const std::vector<std::string>& pages, size_t number) {
  std::puts(pages.at(number).c_str());
}

int main() {
  const std::vector<std::string> pages{"cover", "contents", "chapter"};
  show(pages, 0);
  show(pages, last_page(pages, 0));
}
