// The first trip is a launch of its own, which holds the sum in a register and must store it for the next launch.
// GPU: -O2
#include <stdio.h>

__attribute__((noinline)) double total(int m, int n, double in[][n]) {
  double sum = 1;
  for (int i = 0; i < m; i++)
    if (i != 1)
      for (int j = 0; j < n; j++)
        for (int k = 0; k < 8; k++)
          for (int l = 0; l < n; l++) sum += in[k][j];
  return sum;
}

double in[8 * 5];

__attribute__((optnone)) int main(void) {
  for (int i = 0; i < 8 * 5; i++) in[i] = 1.0 / (i + 1);
  printf("%a\n", total(4, 5, (void *)in));
}
