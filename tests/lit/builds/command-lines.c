// A plugin that is loaded twice, or as two copies, runs once and takes its options.
// SINCE: 22, since conda-forge's older clangs cannot precompile a header with -o
// RUN: cp $HEDRA_PLUGIN copy.so && for second in $HEDRA_PLUGIN ./copy.so; do %cc -O3 %load -fpass-plugin=$second -mllvm -hedra-limit=0 -Rpass-missed=hedra -fno-caret-diagnostics -c %s || exit; done
// CHECK: -hedra-limit is reached
// CHECK-NEXT: -hedra-limit is reached
// CHECK-NOT: remark
// RUN: ! opt-14 -load $HEDRA_PLUGIN </dev/null
// CHECK: this plugin is built for LLVM {{[0-9]+}}, and cannot run in LLVM before 16

// The wrapper adds to a link only where there is one.
// RUN: %hedra cc -O3 -Xclang -mllvm -Xclang -hedra-stats %s && ./a.out
// CHECK: 1 optimized
// RUN: echo 'int f(void);' >f.h && %hedra cc -hedra-parallel -flto -fuse-ld=lld -x c-header f.h -o f.pch
// RUN: echo 'export module m;' >m.cppm && %hedra c++ -Werror -std=c++20 -hedra-parallel --precompile m.cppm
// RUN: for flags in '-fopenmp -fno-openmp' '-flto -fuse-ld=lld -fuse-ld=gold' --; do %hedra cc -O3 -hedra-parallel -hedra-always $flags %s && ./a.out || exit; done

// An export is made even if the object is in the cache.
// RUN: for round in 1 2; do rm -rf files; CCACHE_DIR=$PWD/cache HEDRA_LAUNCHER=ccache %hedra cc -O3 -hedra-export-jscop=files -c %s && ls files/*.jscop || exit; done

// CMake hands options on as they are written, also to the wrapper, and builds again when the plugin changes.
// RUN: ln -s %hedra hedra-cc && printf '%b\n' 'cmake_minimum_required(VERSION 3.20)' 'project(p C)' 'find_package(Hedra)' 'add_executable(p %s)' 'hedra_optimize(p OPTIONS -hedra-stats [[-hedra-only=^(?P<name>m\\w{2,3})$]])' >CMakeLists.txt
// RUN: cmake -B b -G Ninja -DHedra_DIR=%S/../../../cmake -DCMAKE_BUILD_TYPE=Release -DCMAKE_C_COMPILER=$PWD/hedra-cc -DHEDRA_PLUGIN=$PWD/copy.so >log && ninja -C b >log && b/p && ninja -C b && touch copy.so && ninja -C b
// CHECK: 1 optimized
// CHECK: no work to do
// CHECK: Building C object
float cells[400][400];

int main(int argc, char **argv) {
  for (int x = 0; x < 400; x++)
    for (int y = argc; y < 400; y++) cells[y][x] += y;
  return cells[9][4] != 9;
}
