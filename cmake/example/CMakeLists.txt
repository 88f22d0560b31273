# cmake -S . -B build -DCMAKE_C_COMPILER=clang-22 -DCMAKE_CXX_COMPILER=clang++-22 -DCMAKE_BUILD_TYPE=Release
cmake_minimum_required(VERSION 3.20)
project(example C CXX)
find_package(Hedra REQUIRED)

add_executable(gemm ../../benches/kernels/gemm.c)
hedra_optimize(gemm PARALLEL OPTIONS -hedra-stats)

add_executable(warp ../../benches/apps/dp.cpp)
hedra_optimize(warp)

# CMake knows flang's flags from version 3.28 on.
if(CMAKE_Fortran_COMPILER)
  enable_language(Fortran)
  add_executable(factor ../../benches/apps/factor.f90)
  hedra_optimize(factor OPTIONS -hedra-stats)
endif()
