// The gravitational pull on every body from all others, over an array of structs.
#include "../kernels/bench.h"

struct body {
  float x, y, z, mass;
  float ax, ay, az;
};

KERNEL accelerate(struct body *bodies, int count, float softening) {
  for (struct body *b = bodies; b < bodies + count; b++) {
    float ax = 0, ay = 0, az = 0;
    for (const struct body *o = bodies; o < bodies + count; o++) {
      float dx = o->x - b->x, dy = o->y - b->y, dz = o->z - b->z;
      float square = dx * dx + dy * dy + dz * dz + softening;
      float pull = o->mass / (square * sqrtf(square));
      ax += pull * dx, ay += pull * dy, az += pull * dz;
    }
    b->ax = ax, b->ay = ay, b->az = az;
  }
}

static void run(int groups, int each, int unused) {
  struct body *bodies = floats(7 * groups * each);
  TIMED(accelerate(bodies, groups * each, 0.01f));
  digest("bodies", bodies, groups * each * sizeof *bodies);
}

MAIN(100, 90, 0)
