// A chat server drops an idle client, but its room still points at it.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct connection {
  int sent;
};

struct client {
  char name[24];
  struct connection* connection;
};

struct room {
  struct client* members[4];
  int count;
};

static struct client* join(struct room* room, const char* name) {
  struct connection* connection = calloc(1, sizeof *connection);
  struct client* client = malloc(sizeof *client);
  snprintf(client->name, sizeof client->name, "%s", name);
  client->connection = connection;
  room->members[room->count++] = client;
  return client;
}

static void drop_idle(struct client* client) {
  free(client->connection);
  free(client);
}

static void broadcast(struct room* room, const char* message) {
  for (int i = 0; i < room->count; i++) {
    struct client* member = room->members[i];
    member->connection->sent += strlen(message);
  }
}

int main(void) {
  struct room room = {0};
  join(&room, "first");
  struct client* idle = join(&room, "second");
  broadcast(&room, "welcome");
  drop_idle(idle);
  char* notice = strdup("the server restarts at midnight");
  broadcast(&room, notice);
  free(notice);
  return 0;
}
