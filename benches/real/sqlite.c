// Fills, indexes, joins, sorts and checks a database in memory.
#include "digest.h"
#include "sqlite3.h"

static int print(void *unused, int count, char **values, char **names) {
  for (int column = 0; column < count; column++) printf("%s%c", values[column], column + 1 < count ? '|' : '\n');
  return 0;
}

int main(void) {
  static const char *const script[] = {
      "create table t(id integer primary key, kind, weight, label)",
      "with recursive c(x) as (select 1 union all select x + 1 from c where x < 150000) "
      "insert into t select x, x * 7919 % 997, x * 104729 % 10007 / 7.0, printf('%x-%d', x * 31337, x % 13) from c",
      "create index by_kind on t(kind, weight); create index by_label on t(label); analyze",
      "select kind, count(*), sum(weight), max(label) from t group by kind order by 3 desc limit 20",
      "select count(*), total(a.weight) from t a join t b on a.id = b.kind where b.label like '%a%-3'",
      "select id, sum(weight) over (order by label rows 5 preceding) from t order by 2, 1 limit 20",
      "select json_group_array(json_object('k', kind, 'w', weight)) from t where id < 30",
      "update t set label = upper(label) where kind % 3 = 0; delete from t where kind % 5 = 1; vacuum",
      "select count(distinct label), hex(min(label)) from t; pragma integrity_check",
  };
  sqlite3 *database;
  REQUIRE(sqlite3_open(":memory:", &database) == SQLITE_OK);
  for (size_t step = 0; step < sizeof script / sizeof *script; step++)
    REQUIRE(sqlite3_exec(database, script[step], print, 0, 0) == SQLITE_OK);
}
