#ifndef MPIOPT_PROFILE_H
#define MPIOPT_PROFILE_H

/* The profiler defines this: it ends the current phase and begins this one. A negative number begins none. */
void mpiopt_mark_phase(int number, const char *kind, const char *title, const char *source);

#endif
