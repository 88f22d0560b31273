// Adds one line of JSON to the profile for each module of each process. `src/profile/file.rs` reads them.
#pragma once
#include "trials.h"

#define START "{\"hedra-profile\":1,"
typedef unsigned long long Printed;

// The program may change its folder before it ends.
static const char *absolute(const char *path) {
  char *folder = path[0] == '/' ? 0 : getcwd(0, 0), *joined;
  if (folder && asprintf(&joined, "%s/%s", folder, path) > 0) path = joined;
  free(folder);
  return path;
}

static u32 count_runs(const char *path) {
  File *file = fopen(path, "re");
  if (!file) return 0;
  char *line = 0;
  size_t room = 0;
  u32 runs = 0;
  while (getline(&line, &room, file) > 0) runs += !strncmp(line, START "\"runs\":1", strlen(START "\"runs\":1"));
  free(line), fclose(file);
  return runs;
}

static void print_numbers(File *out, const char *key, const i64 *numbers, u32 count) {
  fprintf(out, ",\"%s\":[", key);
  for (u32 at = 0; at < count; at++) fprintf(out, &",%lld"[!at], (long long)numbers[at]);
  fprintf(out, "]");
}

static void print_class(File *out, const struct Class *class, struct Shape shape) {
  fprintf(out, "{\"key\":%llu", (Printed)class->key);
  print_numbers(out, "least", class->least, shape.sizes), print_numbers(out, "most", class->most, shape.sizes);
  fprintf(out, ",\"tallies\":[");
  for (u32 at = 0; at < shape.versions; at++) {
    const struct Tally *own = &class->tallies[at];
    fprintf(out, &",[%llu,%llu,%llu,%lld,%llu]"[!at], (Printed)own->calls, (Printed)own->work, (Printed)own->timed,
            (long long)own->sum, (Printed)own->squares);
  }
  fprintf(out, "]}");
}

static void print_slot(File *out, const struct Slot *slot) {
  static const struct Trial NONE;
  const struct Trial *trial = slot->trial ? slot->trial : &NONE;
  fprintf(out, "{\"calls\":%llu,\"time\":%llu", (Printed)slot->calls, (Printed)GET(slot->time));
  print_numbers(out, "trips", (const i64 *)slot->trips, COUNTED_LOOPS);
  fprintf(out, ",\"failures\":[");
  for (int at = 0; at < MOST_REASONS && trial->failures[at].reason; at++)
    fprintf(out, &",[%s,%llu]"[!at], trial->failures[at].reason, (Printed)trial->failures[at].calls);
  fprintf(out, "],\"classes\":[");
  for (const struct Class *class = ACQUIRE(trial->classes); class; class = class->next)
    print_class(out, class, trial->shape), fprintf(out, "%s", class->next ? "," : "");
  fprintf(out, "]}");
}

// Sites that have not run are left out.
static void print_sites(File *out, const struct Unit *unit, const char *description) {
  int is_first_site = 1;
  for (u64 site = 0; site < unit->sites; site++, description += strlen(description) + 1) {
    int threads = 0;
    for (const struct Block *block = ACQUIRE(unit->blocks); block; block = block->next) {
      if (!block->slots[site].calls && !GET(block->slots[site].time)) continue;
      if (threads++) fprintf(out, ",");
      else fprintf(out, &",{\"site\":%s,\"threads\":["[is_first_site], description), is_first_site = 0;
      print_slot(out, &block->slots[site]);
    }
    if (threads) fprintf(out, "]}");
  }
}

static int write_all(int descriptor, const char *bytes, size_t count) {
  while (count) {
    long done = write(descriptor, bytes, count);
    if (done < 0 && errno != EINTR) return 0;
    if (done > 0) bytes += done, count -= (size_t)done;
  }
  return 1;
}

// The line starts with a line break, in case the file lacks its last. Returns null, or why the file is as it was.
static const char *append(int descriptor, const char *line, size_t bytes) {
  // Where there are no locks, one write to the end is the best that can be done.
  while (flock(descriptor, LOCK_EX) && errno == EINTR) {}
  long size = lseek(descriptor, 0, SEEK_END);
  char first[32] = "", last = '\n';
  if (size > 0) pread(descriptor, first, sizeof first - 1, 0), pread(descriptor, &last, 1, size - 1);
  if (size > 0 && !strstr(first, START)) return "it is not a profile of this version";
  if (write_all(descriptor, line + (last == '\n'), bytes - (last == '\n'))) return 0;
  const char *problem = strerror(errno);
  ftruncate(descriptor, size);
  return problem;
}

// FNV-1a.
static u64 checksum(const char *bytes, size_t count) {
  u64 hash = 0xcbf29ce484222325;
  for (size_t at = 0; at < count; at++) hash = (hash ^ (unsigned char)bytes[at]) * 0x100000001b3;
  return hash;
}

// One unit of a process counts the run, and the time outside all nests.
static void write_line(const struct Unit *unit, const char *descriptions, int counts_run) {
  char *line = 0;
  size_t bytes = 0;
  File *out = open_memstream(&line, &bytes), *file = 0;
  int is_whole = out != 0;
  if (out) {
    fprintf(out, "\n" START "\"runs\":%d,\"outside\":%llu,\"functions\":%s,\"sites\":[", counts_run,
            (Printed)(counts_run ? process.outside : 0), descriptions);
    print_sites(out, unit, descriptions + strlen(descriptions) + 1);
    is_whole = fprintf(out, "]") > 0 && !fflush(out) && fprintf(out, ",\"checksum\":\"%016llx\"}\n", (Printed)checksum(line + 1, bytes - 1)) > 0;
    is_whole &= !fclose(out);
  }
  if (is_whole) file = fopen(unit->path, "a+e");
  const char *problem = file ? append(fileno(file), line, bytes) : strerror(errno);
  if (problem && !process.has_complained++) dprintf(2, "hedra: cannot add to the profile %s: %s\n", unit->path, problem);
  if (file) fclose(file);
  free(line);
}
