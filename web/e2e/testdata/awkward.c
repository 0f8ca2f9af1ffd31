// Things that rr's own debugger support mishandles. Built with -DPLUGIN, it is the library that it loads.
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#ifdef PLUGIN
int plug(int turn) { return turn + 40; }
#else
static void* become(void* self) {
  execl(self, self, "again", NULL);
  return NULL;
}

static void reborn(void) { puts("reborn"); }

int main(int argc, char** argv) {
  if (argc > 1) {
    reborn();
    return 0;
  }
  for (int turn = 0; turn < 2; turn++) {
    void* library = dlopen("./plugin.so", RTLD_NOW);
    int (*plug)(int) = (int (*)(int))dlsym(library, "plug");
    printf("%d\n", plug(turn));
    dlclose(library);
  }
  pthread_t thread;
  pthread_create(&thread, NULL, become, argv[0]);  // unloaded
  pause();
}
#endif
