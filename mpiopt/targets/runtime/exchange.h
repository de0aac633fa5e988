#ifndef MPIOPT_EXCHANGE_H
#define MPIOPT_EXCHANGE_H

#include "collective.h"
#include "halo.h"
#include "neighbours.h"
#include "partitioned.h"
#include "plan.h"
#include "window.h"

#endif
