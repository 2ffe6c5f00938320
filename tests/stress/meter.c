#include "stress/meter.h"

#include "driver/driver.h"

#include <errno.h>
#include <pthread.h>

enum { OUT_OF_MEMORY = 2 };

static atomic_long requests, objects;
static long refused_request;
static atomic_bool refused;

void meter_start(long victim)
{
    requests = 0;
    refused_request = victim;
    refused = false;
}

long meter_requests(void)
{
    return requests;
}

bool meter_take_refusal(void)
{
    return atomic_exchange(&refused, false);
}

long meter_driver_objects(void)
{
    return objects;
}

/* Relaxed, so that it gives ThreadSanitizer no order between threads that the library lacks. */
static long count(atomic_long *counter, long change)
{
    return atomic_fetch_add_explicit(counter, change, memory_order_relaxed) + change;
}

static bool refuses(void)
{
    if (count(&requests, 1) != refused_request)
        return false;
    errno = ENOMEM;
    refused = true;
    return true;
}

#define WRAP(type, name, refusal, parameters, arguments)      \
    type __real_##name parameters;                            \
    type __wrap_##name parameters;                            \
    type __wrap_##name parameters                             \
    {                                                         \
        return refuses() ? refusal : __real_##name arguments; \
    }
WRAP(void *, malloc, NULL, (size_t size), (size))
WRAP(void *, calloc, NULL, (size_t number, size_t size), (number, size))
WRAP(void *, realloc, NULL, (void *old, size_t size), (old, size))
WRAP(void *, aligned_alloc, NULL, (size_t alignment, size_t size), (alignment, size))
WRAP(char *, strdup, NULL, (const char *string), (string))
WRAP(int, pthread_create, EAGAIN, (pthread_t * thread, const pthread_attr_t *how, void *(*run)(void *), void *user),
     (thread, how, run, user))

/* ---- The driver ---- */

#define MAKERS(X)                                                                                 \
    X(allocate, (uint64_t * address, size_t size), (address, size))                               \
    X(host_allocate, (void **host, size_t size, unsigned flags), (host, size, flags))             \
    X(pool_allocate_async, (uint64_t * address, size_t size, cuda_pool pool, ptxl_stream stream), \
      (address, size, pool, stream))                                                              \
    X(module_load, (cuda_module * module, const void *image), (module, image))                    \
    X(stream_create, (ptxl_stream * stream, unsigned flags), (stream, flags))                     \
    X(event_create, (cuda_event * event, unsigned flags), (event, flags))
#define ENDERS(X)                                                            \
    X(free, (uint64_t address), (address))                                   \
    X(host_free, (void *host), (host))                                       \
    X(free_async, (uint64_t address, ptxl_stream stream), (address, stream)) \
    X(module_unload, (cuda_module module), (module))                         \
    X(stream_destroy, (ptxl_stream stream), (stream))                        \
    X(event_destroy, (cuda_event event), (event))

static const struct driver *real;
static struct driver metered;

#define AS_MAKER(field, parameters, arguments)                                  \
    static cuda_result metered_##field parameters                               \
    {                                                                           \
        cuda_result result = refuses() ? OUT_OF_MEMORY : real->field arguments; \
        count(&objects, !result);                                               \
        return result;                                                          \
    }
#define AS_ENDER(field, parameters, arguments)      \
    static cuda_result metered_##field parameters   \
    {                                               \
        cuda_result result = real->field arguments; \
        count(&objects, result ? 0 : -1);           \
        return result;                              \
    }
MAKERS(AS_MAKER)
ENDERS(AS_ENDER)

ptxl_status __real_driver_load(const struct driver **driver, struct diagnostic *diagnostic);
ptxl_status __wrap_driver_load(const struct driver **driver, struct diagnostic *diagnostic);

/* The first call comes before there are any threads. */
ptxl_status __wrap_driver_load(const struct driver **driver, struct diagnostic *diagnostic)
{
    ptxl_status status = __real_driver_load(driver, diagnostic);
    if (status)
        return status;
    if (!real) {
        metered = *(real = *driver);
#define AS_ASSIGNMENT(field, parameters, arguments) metered.field = metered_##field;
        MAKERS(AS_ASSIGNMENT)
        ENDERS(AS_ASSIGNMENT)
    }
    *driver = &metered;
    return PTXL_OK;
}
