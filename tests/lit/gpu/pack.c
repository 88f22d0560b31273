// The pack runs through the stand-in, and notices a wrong result and a missing GPU.
// SINCE: 22
// RUN: %S/../../../scripts/gpu-pack . %S/../../../benches/{gpu/product.c,kernels/jacobi-2d.c} && %gpu gpu-pack/run check
// CHECK: 2 programs give the same results
// RUN: %gpu gpu-pack/run quick
// CHECK: product {{.*}} CPU
// CHECK: jacobi-2d's kernels have
// RUN: ! %gpu HEDRA_STAND_IN_FAIL=cuInit gpu-pack/run check
// CHECK: product: nothing has run on the GPU: {{.*}} (no device)
// RUN: echo >>gpu-pack/expected/product && ! %gpu gpu-pack/run check
// CHECK: product: the results differ
