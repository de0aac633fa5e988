# The CMake package of mpiopt. `mpiopt --cmake-dir` prints the folder of this file.
#
#   mpiopt_add_kernel(<target> <file.mlir> [STATIC | SHARED | OBJECT] [NAME <stem>] [FORTRAN] [OPTIONS <flag>...])
#
# makes a library of the kernels in the file. What links it can include <stem>_mpi.h, and with FORTRAN can use the
# kernels' module. The stem is the file's name unless NAME, which also renames the kernel, gives another.

if(CMAKE_VERSION VERSION_LESS 3.17)
  set(mpiopt_FOUND FALSE)
  set(mpiopt_NOT_FOUND_MESSAGE "mpiopt needs CMake 3.17 or later")
  return()
endif()

# The hint is the environment that this file is installed in: PREFIX/lib/python3.X/site-packages/mpiopt/cmake.
find_program(MPIOPT_EXECUTABLE mpiopt HINTS "${CMAKE_CURRENT_LIST_DIR}/../../../../../bin" DOC "The mpiopt command")
if(NOT MPIOPT_EXECUTABLE)
  set(mpiopt_FOUND FALSE)
  set(mpiopt_NOT_FOUND_MESSAGE "the mpiopt command is not on PATH: set MPIOPT_EXECUTABLE")
  return()
endif()

include(CMakeFindDependencyMacro)
if(CMAKE_CXX_COMPILER_LOADED AND NOT CMAKE_C_COMPILER_LOADED)
  find_dependency(MPI COMPONENTS CXX)
else()
  enable_language(C)
  find_dependency(MPI COMPONENTS C)
endif()

function(mpiopt_add_kernel target file)
  cmake_parse_arguments(PARSE_ARGV 2 arg "STATIC;SHARED;OBJECT;FORTRAN" "NAME" "OPTIONS")
  if(DEFINED arg_UNPARSED_ARGUMENTS OR DEFINED arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "mpiopt_add_kernel: cannot make sense of '${arg_UNPARSED_ARGUMENTS}${arg_KEYWORDS_MISSING_VALUES}'")
  endif()
  if(arg_FORTRAN AND NOT CMAKE_Fortran_COMPILER_LOADED)
    message(FATAL_ERROR "mpiopt_add_kernel: FORTRAN needs Fortran among the project's languages")
  endif()

  get_filename_component(input "${file}" ABSOLUTE)
  get_filename_component(stem "${file}" NAME_WLE)
  if(DEFINED arg_NAME)
    set(stem "${arg_NAME}")
    list(APPEND arg_OPTIONS "--name=${stem}")
  endif()
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/mpiopt/${target}")
  set(base "${folder}/${stem}_mpi")
  file(MAKE_DIRECTORY "${folder}")

  if(CMAKE_C_COMPILER_LOADED)
    set(language C)
    set(standard c_std_11)
    set(source "${base}.c")
    list(APPEND arg_OPTIONS --emit=c)
  else()
    set(language CXX)
    set(standard cxx_std_17)
    set(source "${base}.cpp")
    list(APPEND arg_OPTIONS --emit=c++)
  endif()
  set(outputs "${source}" "${base}.h" "${base}.json")
  if(arg_FORTRAN)
    list(APPEND outputs "${base}.f90")
    list(APPEND arg_OPTIONS --fortran "${base}.f90")
  endif()

  add_custom_command(
    OUTPUT ${outputs}
    COMMAND "${MPIOPT_EXECUTABLE}" "${input}" -o "${source}" --header "${base}.h" --manifest "${base}.json" ${arg_OPTIONS}
    DEPENDS "${input}" "${MPIOPT_EXECUTABLE}"
    COMMENT "Compiling the kernels of ${target} with mpiopt"
    VERBATIM)

  set(library_kind "")
  foreach(kind STATIC SHARED OBJECT)
    if(arg_${kind})
      set(library_kind ${kind})
    endif()
  endforeach()
  add_library(${target} ${library_kind} ${outputs})
  set_target_properties(${target} PROPERTIES MPIOPT_MANIFEST "${base}.json" Fortran_MODULE_DIRECTORY "${folder}")
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${folder}>")
  target_compile_features(${target} PRIVATE ${standard})
  # A kernel never reads errno or the floating-point flags, and must not inherit -ffast-math.
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANG_AND_ID:${language},GNU,Clang,AppleClang>:-fno-fast-math;-fno-math-errno;-fno-trapping-math>")
  target_link_libraries(${target} PUBLIC MPI::MPI_${language} PRIVATE m)
  if("--blas" IN_LIST arg_OPTIONS)
    find_package(BLAS REQUIRED)
    target_link_libraries(${target} PRIVATE ${BLAS_LIBRARIES})
  endif()
endfunction()
