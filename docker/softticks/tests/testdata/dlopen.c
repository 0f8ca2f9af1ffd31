// Usage: dlopen LIBRARY... Each takes the address that the last one left.
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char** argv) {
  for (int i = 1; i < argc; i++) {
    void* library = dlopen(argv[i], RTLD_NOW);
    printf("%d\n", ((int (*)(int))dlsym(library, "answer"))(10));
    dlclose(library);
  }
}
