/* Compiling with the optimiser inside the driver, for machines that have no ptxas to suit their GPU. */
#ifndef PTXLAB_NATIVE_LINK_H
#define PTXLAB_NATIVE_LINK_H

#include "base/text.h"
#include "driver/driver.h"

/* Compiles for the current context's GPU. On failure the diagnostic's message is a log in ptxas's form. */
ptxl_status link_with_driver(const struct driver *driver, const struct text *ptx, unsigned max_registers,
                             struct text *cubin, struct diagnostic *diagnostic);

#endif
