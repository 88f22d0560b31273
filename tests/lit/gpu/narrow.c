// A loop of fixed length is shorter than a block's tile, and so is the box of its operand. Idle threads stay inside that.
// GPU:
#include <stdio.h>

__attribute__((noinline)) void columns(int n, unsigned out[restrict][51], unsigned in[][51]) {
  for (int j = 0; j < 51; j++)
    for (int i = 0; i < n; i++)
      for (int k = 0; k < n; k++) out[i][j] += in[k][j] * (i + 1);
}

unsigned out[48][51], in[48][51];

__attribute__((optnone)) int main(void) {
  for (int i = 0; i < 48 * 51; i++) in[i / 51][i % 51] = i * i;
  columns(48, out, in);
  for (int i = 0; i < 48 * 51; i++) printf("%u\n", out[i / 51][i % 51]);
}
