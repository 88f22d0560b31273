// A filter has few taps, so the stores around its sum are felt, and run in whole vectors too.
// RUN: %cc -O3 --target=x86_64-linux-gnu -march=haswell -fno-vectorize -fno-slp-vectorize -fno-unroll-loops -S -emit-llvm %s -o filter.ll
// RUN: %opt -passes='print<hedra-plans>' -disable-output filter.ll
// CHECK: nest in filter
// CHECK-NOT: is_all_border
void filter(long h, long w, long taps, const float *weight, const float in[][w], float out[restrict][w]) {
  for (long x = 0; x < w; x++)
    for (long y = 0; y < h; y++) {
      float sum = 0;
      for (long k = 0; k < taps; k++) sum += weight[k] * in[y + k][x];
      out[y][x] = sum;
    }
}
