#define BY_COLUMNS for (long j = 0; j < n; j++) for (long i = 0; i < n; i++)

// REMEDY: move it into a function that is not inlined
// FLAGS: --target=x86_64-pc-windows-msvc
#ifdef FOLLOWED
__attribute__((noinline))
#endif
static void scale(long n, double *a) { BY_COLUMNS a[i * n + j] *= 2; }
void attempt();
void f(long n, double *a) {
  try {
    attempt();
  } catch (int) {
    scale(n, a);
  }
}
