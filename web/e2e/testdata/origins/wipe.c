// One long string instruction runs over a pointer.
#include <string.h>

struct box {
  char text[16000];
  const char* name;
  char tail[8000];
} b;

int main(int argc, char** argv) {
  (void)argv;
  b.name = "demo";
  memset(b.text, 'x', 20000 * argc);
  return b.name[0];
}
