#include "job.h"

void finish(struct job *j) {
  *j->out = j->number;
}
