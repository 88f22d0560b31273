! CMake knows flang from version 3.28 on.
! REQUIRES: printf '3.28\n%s\n' "$(cmake --version | grep -o '[0-9][0-9.]*')" | sort -CV
! RUN: export HEDRA_FLAGS=-hedra-always; cmake -S %S/../../../cmake/example -B build -DHedra_DIR=%S/../../../cmake -DHEDRA_PLUGIN=$HEDRA_PLUGIN -DCMAKE_C_COMPILER=clang-22 -DCMAKE_CXX_COMPILER=clang++-22 -DCMAKE_Fortran_COMPILER=%cc -DCMAKE_BUILD_TYPE=Release && cmake --build build -t factor && build/factor small
! CHECK: {{[1-9]}} optimized
