// Runs a file of SQL on a database in memory, and prints the rows.
#include "sqlite3.h"
#include <stdio.h>

static int print_row(void *unused, int columns, char **values, char **names) {
  (void)unused, (void)names;
  for (int column = 0; column < columns; column++)
    printf("%s%c", values[column] ? values[column] : "NULL", column + 1 < columns ? '|' : '\n');
  return 0;
}

int main(int count, char **arguments) {
  static char script[1 << 16];
  FILE *file = count == 2 ? fopen(arguments[1], "rb") : NULL;
  if (!file)
    return 1;
  size_t length = fread(script, 1, sizeof script - 1, file);
  sqlite3 *database = NULL;
  if (fclose(file) != 0 || length == 0 || sqlite3_open(":memory:", &database) != SQLITE_OK)
    return 1;
  int status = sqlite3_exec(database, script, print_row, NULL, NULL);
  puts(sqlite3_errmsg(database));
  sqlite3_close(database);
  return status;
}
