#include "guest/protocol.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/numbers.h"
#include "driver/driver.h"
#include "jobs.h"
#include "suite/suite.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BATCHES = 200, BATCH_LAUNCHES = 100 };

struct guest {
    const struct driver *driver;
    cuda_function function;
    uint64_t output;
    uint32_t threads;
};

static void check(const struct guest *guest, cuda_result result, const char *action)
{
    struct diagnostic diagnostic;
    if (driver_check(guest->driver, result, action, &diagnostic)) {
        fprintf(stderr, "%s\n", diagnostic.message);
        exit(EXIT_FAILURE);
    }
}

/* Gives the time that the calls took, without the wait. */
static double launch(struct guest *guest, unsigned count)
{
    void *arguments[] = {&guest->output};
    double start = clock_seconds();
    while (count--)
        check(guest,
              guest->driver->launch(guest->function, guest->threads / SUITE_BLOCK, 1, 1, SUITE_BLOCK, 1, 1, 0, NULL,
                                    arguments, NULL),
              "launching");
    double seconds = clock_seconds() - start;
    check(guest, guest->driver->stream_synchronize(NULL), "waiting");
    return seconds;
}

static double run(struct guest *guest, const char *ptx, void *results, size_t bytes)
{
    const struct driver *driver = guest->driver;
    cuda_module module;
    check(guest, driver->allocate(&guest->output, MAX(bytes, 1)), "allocating");
    double start = clock_seconds();
    check(guest, driver->module_load(&module, ptx), "loading");
    check(guest, driver->module_function(&guest->function, module, SUITE_KERNEL), "finding the kernel");
    launch(guest, 1);
    double seconds = clock_seconds() - start;
    /* A batch is too short to fill the driver's queue, and the quickest is the least disturbed. */
    for (unsigned i = 0; !bytes && i < BATCHES; i++) {
        double each = launch(guest, BATCH_LAUNCHES) / BATCH_LAUNCHES;
        seconds = MIN(seconds, each);
    }
    check(guest, bytes ? driver->copy_to_host_async(results, guest->output, bytes, NULL) : 0, "reading");
    check(guest, driver->stream_synchronize(NULL), "waiting");
    check(guest, driver->module_unload(module), "unloading");
    return seconds;
}

int main(int count, char **arguments)
{
    struct text ptx = {0};
    struct guest guest = {0};
    struct diagnostic diagnostic;
    cuda_context context;
    if (count != 3 || file_read(JOB_INPUT, SIZE_MAX, &ptx))
        return fputs(GUEST_PROGRAM " is run by 'ptxlab bench', and by nothing else\n", stderr), 2;
    if (driver_load(&guest.driver, &diagnostic))
        return fprintf(stderr, "%s\n", diagnostic.message), EXIT_FAILURE;
    check(&guest, guest.driver->primary_retain(&context, 0), "opening the GPU");
    check(&guest, guest.driver->context_push(context), "opening the GPU");
    guest.threads = (uint32_t)strtoul(arguments[1], NULL, 10);
    size_t bytes = strcmp(arguments[2], GUEST_LAUNCHES) == 0 ? 0 : strtoul(arguments[2], NULL, 10);
    double *answer = malloc(sizeof *answer + bytes);
    if (answer)
        *answer = run(&guest, ptx.bytes, answer + 1, bytes);
    bool written = answer && !file_write(JOB_OUTPUT, answer, sizeof *answer + bytes);
    free(answer);
    text_release(&ptx);
    return written ? EXIT_SUCCESS : EXIT_FAILURE;
}
