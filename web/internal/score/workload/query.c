// Runs the SQL in each argument on an empty database, and prints each column of each row on a line.
#include <stdio.h>

// The amalgamation is not part of this repository, so its header is not either.
typedef struct sqlite3 sqlite3;
typedef struct sqlite3_stmt sqlite3_stmt;
int sqlite3_open(const char *, sqlite3 **);
int sqlite3_prepare_v2(sqlite3 *, const char *, int, sqlite3_stmt **, const char **);
int sqlite3_step(sqlite3_stmt *);
int sqlite3_finalize(sqlite3_stmt *);
int sqlite3_column_count(sqlite3_stmt *);
int sqlite3_column_type(sqlite3_stmt *, int);
long long sqlite3_column_int64(sqlite3_stmt *, int);
double sqlite3_column_double(sqlite3_stmt *, int);
const unsigned char *sqlite3_column_text(sqlite3_stmt *, int);
enum { INTEGER = 1, FLOAT = 2, NULL_VALUE = 5, ROW = 100 };

static void print_column(sqlite3_stmt *statement, int column) {
  int type = sqlite3_column_type(statement, column);
  if (type == INTEGER) {
    printf("integer %lld\n", sqlite3_column_int64(statement, column));
  } else if (type == FLOAT) {
    printf("real %.10g\n", sqlite3_column_double(statement, column));
  } else if (type == NULL_VALUE) {
    printf("null\n");
  } else {
    printf("text %s\n", sqlite3_column_text(statement, column));
  }
}

static int run(sqlite3 *database, const char *sql) {
  while (*sql) {
    sqlite3_stmt *statement;
    if (sqlite3_prepare_v2(database, sql, -1, &statement, &sql)) return 1;
    while (statement && sqlite3_step(statement) == ROW) {
      for (int column = 0; column < sqlite3_column_count(statement); column++) print_column(statement, column);
    }
    if (sqlite3_finalize(statement)) return 1;
  }
  return 0;
}

int main(int argc, char **argv) {
  sqlite3 *database;
  if (sqlite3_open(":memory:", &database)) return 1;
  for (int i = 1; i < argc; i++) {
    if (run(database, argv[i])) return 1;
  }
  return 0;
}
