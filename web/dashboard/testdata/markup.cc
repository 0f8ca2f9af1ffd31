// Prints its argument, then crashes on a copied null. <img src=x onerror=alert(1)>
#include <cstdio>

struct Tag {
  const char* text;
  int* uses;
};

void use(Tag tag) {
  *tag.uses += 1;
}

int main(int, char** argv) {
  int* counter = nullptr;
  Tag tag{argv[1], counter};
  char* scratch = new char[8];
  delete[] scratch;
  std::puts(tag.text);
  std::fflush(stdout);
  use(tag);
}
