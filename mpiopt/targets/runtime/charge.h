#ifndef MPIOPT_CHARGE_H
#define MPIOPT_CHARGE_H

#include <stdint.h>

/* The simulator defines this: it advances the rank's clock by the modelled cost of so many points. */
void mpiopt_charge(int64_t points);

#endif
