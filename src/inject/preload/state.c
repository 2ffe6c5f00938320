#include "inject/preload/preload.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_GPUS = 64 };

static pthread_once_t once = PTHREAD_ONCE_INIT;
static struct preload state;
static bool active;

static pthread_mutex_t gpus_lock = PTHREAD_MUTEX_INITIALIZER;
static struct equipment {
    struct gpu gpu;
    struct toolchain toolchain;
} * equipment[MOST_GPUS];

static void start(void)
{
    /* Our own helper inherits the environment, and must reach the driver's compiler. */
    if (strcmp(program_invocation_short_name, "ptxlab-compile") == 0 || !session_join(&state.session, EXEC_FOLDER))
        return;
    if (!session_read(&state.session, EXEC_PLAN, &state.plan))
        preload_stop();
    if (access(state.session.folder, F_OK))
        report("warning: %s has outlived 'ptxlab exec', and loads its own code", program_invocation_short_name);
    const struct record *dump = records_find(&state.plan, PLAN_DUMP, NULL);
    state.dump = dump ? dump->subject : NULL;
    state.overrides = records_find(&state.plan, PLAN_OVERRIDE, NULL) || records_find(&state.plan, PLAN_UNEDITED, NULL);
    state.quick = records_find(&state.plan, PLAN_ENGINE, NULL);
    state.only_interp = records_find(&state.plan, PLAN_ENGINE, "interp");
    state.fmad = records_find(&state.plan, PLAN_FMAD, NULL);
    FOR_EACH_RECORD (option, &state.plan, PLAN_PTXAS_OPTION)
        COMMAND_ADD(&state.ptxas_options, option->subject);
    if (state.ptxas_options.failed)
        report_no_memory(), preload_stop();
    if (!records_find(&state.plan, PLAN_NO_CACHE, NULL))
        cache_locate(&state.cache, NULL, 0);
    active = true;
    journal(SAW_LOAD, NULL, NULL);
}

const struct preload *preload_state(void)
{
    pthread_once(&once, start);
    return active ? &state : NULL;
}

void journal(const char *kind, const char *subject, const char *detail)
{
    session_record(&state.session, EXEC_JOURNAL, (struct record){kind, subject, detail});
}

/* Handlers at exit would call the runtime that is waiting for this load. */
void preload_stop(void)
{
    journal(SAW_FAILURE, NULL, NULL);
    fflush(stdout);
    _exit(EXIT_FAILED);
}

static struct equipment *equip(const struct driver *driver, int device)
{
    int version = 0;
    struct equipment *made = calloc(1, sizeof *made);
    if (!made)
        report_no_memory(), preload_stop();
    driver->version(&version);
    made->gpu = (struct gpu){
        .driver = driver, .device = device, .sm = device_sm(driver, device), .driver_version = (uint32_t)version};
    made->toolchain.gpu = &made->gpu;
    made->toolchain.cache = state.cache;
    toolchain_open(&made->toolchain);
    return made;
}

struct toolchain *toolchain_for_current_gpu(void)
{
    const struct driver *driver;
    struct diagnostic ignored;
    int device;
    if (driver_load(&driver, &ignored))
        return NULL;
    if (driver->context_device(&device) || device >= MOST_GPUS)
        device = 0;
    pthread_mutex_lock(&gpus_lock);
    if (!equipment[device])
        equipment[device] = equip(driver, device);
    pthread_mutex_unlock(&gpus_lock);
    return equipment[device]->gpu.sm ? &equipment[device]->toolchain : NULL;
}

bool gpus_are_alike(const struct gpu *gpu)
{
    int count = 0;
    gpu->driver->device_count(&count);
    while (count > 0 && device_sm(gpu->driver, count - 1) == gpu->sm)
        count--;
    return count == 0;
}
