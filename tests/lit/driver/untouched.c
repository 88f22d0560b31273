// What Hedra does not optimize compiles to the same bytes, and each nest says why.
// RUN: %cc -O3 -g -march=native -c %s -o plain.o && %cc -O3 -g -march=native %load -c %s -o new.o && cmp plain.o new.o
// RUN: %cc -O3 -march=native %load -Rpass=hedra -Rpass-missed=hedra -fno-caret-diagnostics -c %s
void log_value(double);

void stream(int n, float a[n][n], float b[n][n]) {
  // CHECK: :[[@LINE+1]]:{{.*}} no other order that its dependences allow would be faster
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) a[i][j] += b[i][j];
}

void calls(int n, double a[n][n]) {
  for (int i = 0; i < n; i++)
    // CHECK-NEXT: :[[@LINE+1]]:{{.*}} the call to `log_value` may read or write anything; make its body visible
    for (int j = 0; j < n; j++) log_value(a[j][i]);
}

void device(int n, volatile int *port, int a[n][n]) {
  for (int i = 0; i < n; i++)
    // CHECK-NEXT: :[[@LINE+1]]:{{.*}} a volatile or atomic access must stay where it is
    for (int j = 0; j < n; j++) a[j][i] = *port;
}

void search(int n, double a[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      // CHECK-NEXT: :[[@LINE+1]]:{{.*}} the loop can be left here depending on data
      if (a[j][i] < 0) return;
      a[j][i] *= 2;
    }
}

void squares(long n, double *a) {
  for (long i = 0; i < n; i++)
    // CHECK-NEXT: :[[@LINE+1]]:{{.*}} this subscript is not linear in the loop counters
    for (long j = 0; j < n; j++) a[i * j] += 1;
}

void scatter(int n, int *a, int index[n][n]) {
  for (int i = 0; i < n; i++)
    // CHECK-NEXT: :[[@LINE+1]]:{{.*}} this index depends on data
    for (int j = 0; j < n; j++) a[index[j][i]] += 1;
}

void told(int n, double a[n][n]) {
  for (int i = 0; i < n; i++)
    // CHECK-NEXT: a pragma already says how to compile this loop
#pragma clang loop unroll_count(2)
    for (int j = 0; j < n; j++) a[j][i] += 1;
}
// CHECK-NOT: remark
