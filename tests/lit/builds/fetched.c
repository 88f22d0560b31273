// FetchContent takes the package from the folder `cmake`.
// RUN: cp %s main.c && printf '%b\n' 'cmake_minimum_required(VERSION 3.20)' 'project(p C)' 'include(FetchContent)' 'FetchContent_Declare(hedra SOURCE_DIR %S/../../.. SOURCE_SUBDIR cmake)' 'FetchContent_MakeAvailable(hedra)' 'add_executable(p main.c)' 'hedra_optimize(p)' >CMakeLists.txt
// RUN: cmake -B build -DHEDRA_PLUGIN=$HEDRA_PLUGIN -DCMAKE_C_COMPILER=%cc -DCMAKE_C_FLAGS='-O2 -Rpass=hedra' && cmake --build build
// CHECK: optimized this loop nest
double a[300][300], sums[300];

int main(int argc, char **argv) {
  for (int j = 0; j < 300; j++)
    for (int i = argc; i < 300; i++) sums[j] += a[i][j];
}
