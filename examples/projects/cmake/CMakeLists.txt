# cmake -B build -Dmpiopt_DIR="$(mpiopt --cmake-dir)" && cmake --build build && mpirun -n 3 build/deviation
cmake_minimum_required(VERSION 3.17)
project(deviation C)

find_package(mpiopt 0.1 CONFIG REQUIRED)
mpiopt_add_kernel(center center.mlir)
mpiopt_add_kernel(norm norm.mlir OPTIONS --strict-fp)

add_executable(deviation main.c)
target_link_libraries(deviation PRIVATE center norm m)
