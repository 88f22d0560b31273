// A path that skips the first of two fused nests joins a site of the profiler in its middle.
// RUN: %cc -O3 -march=haswell -c -S -emit-llvm %s %load -mllvm -hedra-profile-generate=profile -Rpass=hedra -o own.ll 2>&1 && %opt -passes=verify -disable-output own.ll
// CHECK: together with the one at line
void two(int rows, int faces, int cells, double flux[restrict][1000], double change[restrict][1000], double state[restrict][1000]) {
  if (rows < 1) return;
  if (faces > 0)
    for (int k = 0; k < rows; k++)
      for (int i = 0; i < faces; i++) flux[k][i] = state[k][i + 1] - state[k][i];
  if (cells > 0)
    for (int k = 0; k < rows; k++)
      for (int i = 0; i < cells; i++) change[k][i] = flux[k][i + 1] - flux[k][i];
}
