// What is not on the lists of what Hedra understands is left alone with a remark, and compiles to the same bytes.
// RUN: alone() { %cc -O3 -w -S %s "$@" -o plain.s && %cc -O3 -w -S %s "$@" %load -mllvm -hedra-always -o new.s && cmp plain.s new.s && %cc -O3 -S %s "$@" %load -Rpass-missed=hedra -fno-caret-diagnostics -o new.s; }; declare -f alone >alone
// RUN: . ./alone; for target in armv7a-linux-gnueabihf riscv64-linux-gnu wasm32 bpf x86_64-linux-gnux32; do alone --target=$target || exit; done
// CHECK: does not support the target armv7
// CHECK: does not support the target riscv64
// CHECK: does not support the target wasm32
// CHECK: does not support the target bpf
// CHECK: does not support the target x86_64-unknown-linux-gnux32
// RUN: . ./alone; alone --target=i686-linux-gnu -mno-sse && alone --target=aarch64-linux-gnu -mgeneral-regs-only
// CHECK: built without SSE2
// CHECK: built without Neon
// RUN: . ./alone; alone --target=x86_64-linux-gnu -DODD
// CHECK: its attribute `no_caller_saved_registers`
// CHECK: of a kind that Hedra does not know
// CHECK: wider than 128 bits
// CHECK: written with the processor's own instructions
// CHECK: a pragma already says how to compile this loop
// RUN: . ./alone; alone --target=x86_64-pc-windows-msvc -DHANDLER
// CHECK: it lies in an exception handler

// This flag marks every loop as `#pragma nounroll` does, and must not keep Hedra away.
// RUN: %cc -O3 -fno-unroll-loops %load -Rpass=hedra -c %s
// CHECK: optimized this loop nest
#define BY_COLUMNS for (int j = 0; j < n; j++) for (int i = 0; i < n; i++)

#if defined ODD
__attribute__((no_caller_saved_registers)) void careful(int n, int *a) { BY_COLUMNS a[i * n + j] += j; }
void segment(int n, int __attribute__((address_space(256))) *a) { BY_COLUMNS a[i * n + j] += j; }
void huge(int n, _BitInt(2048) *a) { BY_COLUMNS a[i * n + j] += j; }
__attribute__((target("crc32"))) void sums(int n, unsigned *a) { BY_COLUMNS a[i * n + j] = __builtin_ia32_crc32si(a[i * n + j], j); }
void small(int n, int *a) {
  for (int j = 0; j < n; j++)
#pragma nounroll
    for (int i = 0; i < n; i++) a[i * n + j] += j;
}
#elif defined HANDLER
void attempt();
void recover(int n, int *a) {
  try {
    attempt();
  } catch (int) {
    BY_COLUMNS a[i * n + j] += j;
  }
}
#else
void plain(int n, int *a) { BY_COLUMNS a[i * n + j] += j; }
#endif
