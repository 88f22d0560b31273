// FLAGS: -pthread
// Several threads of the host call one nest at once, from its first call on.
// GPU:
// CHECK: GPU: 20 optimized, 0 too small, 0 failed
#include <cstdio>
#include <thread>

[[gnu::noinline]] void product(long n, float *c, const float *a, const float *b) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      for (long k = 0; k < n; k++) c[i * n + j] += a[i * n + k] * b[k * n + j];
}

float a[40 * 40], c[4][40 * 40];

[[clang::optnone]] void work(int own) {
  for (int call = 0; call < 5; call++) product(33 + own + call, c[own], a, a);
}

[[clang::optnone]] int main() {
  for (int i = 0; i < 40 * 40; i++) a[i] = 1.0f / (i + 1);
  std::thread threads[4];
  for (int own = 0; own < 4; own++) threads[own] = std::thread(work, own);
  for (auto &thread : threads) thread.join();
  for (auto &row : c)
    for (float cell : row) std::printf("%a\n", cell);
}
