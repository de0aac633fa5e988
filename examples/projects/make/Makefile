# make && mpirun -n 3 ./rod
MPIOPT ?= mpiopt
MPICC ?= mpicc
CFLAGS ?= -O3 -march=native -fno-math-errno -fno-trapping-math

rod: main.o diffuse_mpi.o
	$(MPICC) $(LDFLAGS) $^ -lm -o $@

main.o: diffuse_mpi.h

%.o: %.c
	$(MPICC) $(CFLAGS) -c $< -o $@

# A pattern rule with two targets makes both in one run, also under -j.
%_mpi.c %_mpi.h: %.mlir
	$(MPIOPT) $< --emit=c -o $*_mpi.c --header $*_mpi.h

clean:
	rm -f rod *.o *_mpi.c *_mpi.h

.PHONY: clean
.SECONDARY:
