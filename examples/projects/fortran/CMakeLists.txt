# cmake -B build -Dmpiopt_DIR="$(mpiopt --cmake-dir)" && cmake --build build && mpirun -n 3 build/multiply
cmake_minimum_required(VERSION 3.17)
project(multiply C Fortran)

find_package(MPI REQUIRED COMPONENTS Fortran)
find_package(mpiopt CONFIG REQUIRED)
mpiopt_add_kernel(matvec matvec.mlir FORTRAN)

add_executable(multiply main.f90)
target_link_libraries(multiply PRIVATE matvec MPI::MPI_Fortran)
