// A packet says how long it is, and the parser believes it.
#include <stdio.h>
#include <string.h>

struct packet {
  size_t length;
  char payload[128];
};

static int checksum(const struct packet* packet) {
  char copy[32];
  memcpy(copy, packet->payload, packet->length);
  return copy[0] ^ copy[1];
}

int main(void) {
  struct packet packet = {.length = 16};
  memset(packet.payload, 'A', sizeof packet.payload);
  printf("%d\n", checksum(&packet));
  packet.length = 96;
  printf("%d\n", checksum(&packet));
  return 0;
}
