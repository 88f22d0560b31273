// Seeded inputs, digests, and a `main` that calls `run` at sizes around the borders of tiles.
#include "../../benches/kernels/bench.h"
