/* Counts what the library asks of malloc, of pthreads and of the driver, and can refuse one request. The linker sends
 * those calls through here. */
#ifndef PTXLAB_TESTS_STRESS_METER_H
#define PTXLAB_TESTS_STRESS_METER_H

#include <stdbool.h>

/* Starts counting afresh, and refuses the request of this number, from 1. With 0 it refuses none. */
void meter_start(long victim);
long meter_requests(void);
/* True once for a request that was refused. */
bool meter_take_refusal(void);

/* The driver's buffers, modules, streams and events that the library holds. */
long meter_driver_objects(void);

#endif
