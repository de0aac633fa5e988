/* Prints three lines on the MPI library that it is linked with: whether it is Open MPI, its file, and its version. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

int main(void) {
  static char version[MPI_MAX_LIBRARY_VERSION_STRING];
  int length;
  Dl_info library;
  MPI_Get_library_version(version, &length);
  if (!dladdr(dlsym(RTLD_DEFAULT, "PMPI_Init"), &library)) {
    fputs("the MPI library is not a shared one, so mpi4py cannot use it\n", stderr);
    return 1;
  }
  printf("%d\n%s\n%s\n", dlsym(RTLD_DEFAULT, "ompi_mpi_comm_self") != NULL, library.dli_fname, version);
  return 0;
}
