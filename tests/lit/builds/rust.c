// A product over slices, with its bounds checks. It needs a rustc on the plugin's version of LLVM.
// SINCE: 22
// REQUIRES: rustc -vV | grep 'LLVM version: 22'
// RUN: rustc -O %S/product.rs -o plain && ./plain >wanted
// RUN: HEDRA_FLAGS=-hedra-stats RUSTC_BOOTSTRAP=1 rustc -O -Z llvm-plugins=$HEDRA_PLUGIN %S/product.rs -o new && ./new >got && cmp wanted got
// CHECK: 1 optimized
