struct job {
  int *out;
  int number;
};

void finish(struct job *j);
