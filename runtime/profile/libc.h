// What the profiler needs of Linux's C library.
#pragma once
#include "../common.h"

typedef __SIZE_TYPE__ size_t;
typedef struct File File;
struct Time { long seconds, nanoseconds; };
struct Signals { u64 bits[16]; };
enum { CLOCK_MONOTONIC = 1, SIG_SETMASK = 2, LOCK_EX = 2, SEEK_SET = 0, SEEK_END = 2, EINTR = 4 };

// NOLINTNEXTLINE(bugprone-reserved-identifier)
int *__errno_location(void);
// LLVM holds that calloc leaves it alone, and would drop a plain store of the old value.
#define errno (*(volatile int *)__errno_location())

void *calloc(size_t count, size_t bytes);
void free(void *memory);
size_t strlen(const char *text);
int strncmp(const char *first, const char *second, size_t most);
char *strstr(const char *text, const char *wanted);
char *strerror(int error);
char *getcwd(char *buffer, size_t bytes);
int asprintf(char **text, const char *format, ...);
int dprintf(int descriptor, const char *format, ...);

File *fopen(const char *path, const char *mode);
File *open_memstream(char **text, size_t *bytes);
int fprintf(File *file, const char *format, ...);
long getline(char **line, size_t *room, File *file);
int fflush(File *file);
int fclose(File *file);
int fileno(File *file);
int flock(int descriptor, int operation);
int ftruncate(int descriptor, long bytes);
long lseek(int descriptor, long offset, int whence);
long pread(int descriptor, void *bytes, size_t count, long offset);
long write(int descriptor, const void *bytes, size_t count);

int clock_gettime(int clock, struct Time *time);
int nanosleep(const struct Time *time, struct Time *left);
int sigfillset(struct Signals *set);
int pthread_sigmask(int how, const struct Signals *set, struct Signals *before);
int pthread_create(size_t *thread, const void *attributes, void *(*work)(void *), void *argument);
int pthread_join(size_t thread, void **result);
size_t pthread_self(void);
int pthread_getcpuclockid(size_t thread, int *clock);
int pthread_key_create(unsigned *key, void (*destructor)(void *));
int pthread_key_delete(unsigned key);
int pthread_setspecific(unsigned key, const void *value);
int pthread_atfork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));

static void *zeroed(size_t bytes) {
  int error = errno;
  void *memory = calloc(1, bytes);
  errno = error;
  return memory;
}

// 0 if the clock cannot be read.
static u64 nanoseconds(int clock) {
  struct Time time;
  return clock_gettime(clock, &time) ? 0 : (u64)time.seconds * 1000000000 + (u64)time.nanoseconds;
}
