/* SQLite, in memory: fills tables, indexes them, and joins, groups and sorts. */
#include "common.h"
#include <sqlite3.h>

static const char script[] =
    "CREATE TABLE people(id INTEGER PRIMARY KEY, name TEXT, town INTEGER, score REAL);"
    "CREATE TABLE towns(id INTEGER PRIMARY KEY, name TEXT);"
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)"
    "  INSERT INTO people SELECT i, printf('%x', i * 2654435761 % 1000003), i * i % 499, i % 977 / 7.0 FROM n;"
    "INSERT INTO towns SELECT town, max(name) FROM people GROUP BY town;"
    "CREATE INDEX by_name ON people(name);"
    "CREATE INDEX by_town ON people(town, score);"
    "SELECT t.name, count(*), avg(score) FROM people p JOIN towns t ON p.town = t.id"
    "  GROUP BY 1 ORDER BY 3 DESC LIMIT 3;"
    "UPDATE people SET score = score * 2, name = upper(name) WHERE id % 3 = 0;"
    "SELECT count(*), sum(a.score) FROM people a JOIN people b ON a.name = b.name WHERE a.name LIKE '%a%';"
    "SELECT sum(place * id) FROM (SELECT id, rank() OVER (PARTITION BY town ORDER BY score) place FROM people);"
    "DELETE FROM people WHERE score < 40;"
    "SELECT count(DISTINCT substr(name, 2)) FROM people;";

static int no_randomness(sqlite3_vfs *vfs, int size, char *bytes) {
  memset(bytes, 0, size);
  return size;
}

int sqlite3_os_init(void) {
  static sqlite3_vfs none = {.iVersion = 1, .mxPathname = 64, .zName = "none", .xRandomness = no_randomness};
  return sqlite3_vfs_register(&none, 1);
}

int sqlite3_os_end(void) { return SQLITE_OK; }

static int print_row(void *unused, int columns, char **values, char **names) {
  for (int i = 0; i < columns; i++) puts(values[i]);
  return fflush(stdout);
}

void run(void) {
  sqlite3 *database;
  REQUIRE(sqlite3_open(":memory:", &database) == SQLITE_OK);
  REQUIRE(sqlite3_exec(database, script, print_row, NULL, NULL) == SQLITE_OK);
  sqlite3_close(database);
}
