/* --quick: the cache, then quick, then interp, then the driver. A module takes one way as a whole, since its kernels
 * share its variables. */
#include "inject/assembler.h"
#include "inject/preload/preload.h"
#include "ptx/ptx.h"
#include "quick/image.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* Appends the names of a module's first few kernels. */
static void put_kernel_names(const struct ir_module *module, struct text *text)
{
    enum { MOST_SHOWN = 3 };
    uint32_t count = 0;
    for (uint32_t i = 0; module && i < module->functions.count; i++) {
        const struct ir_function *function = &module->functions.items[i];
        if (!function->is_kernel || count++ >= MOST_SHOWN)
            continue;
        char *shown = name_demangle(function->name);
        text_format(text, "%s%.200s", count > 1 ? ", " : "", shown ? shown : function->name);
        free(shown);
    }
    if (count > MOST_SHOWN)
        text_format(text, " and %u more", count - MOST_SHOWN);
    text_put(text, count ? "" : "a module");
}

static void add_reason(struct shortcut *shortcut, const struct diagnostic *diagnostic)
{
    text_format(&shortcut->reason, "%s%s", shortcut->reason.size ? "; " : "", diagnostic->message);
    if (diagnostic->line)
        text_format(&shortcut->reason, " (line %u of the PTX)", diagnostic->line);
}

void shortcut_give_up(struct shortcut *shortcut, const char *reason)
{
    struct diagnostic diagnostic;
    fail(&diagnostic, PTXL_ERROR_DECLINED, "%s", reason);
    add_reason(shortcut, &diagnostic);
    text_release(&shortcut->image);
    shortcut->way = "driver";
}

/* A cubin with inline SASS lies in the cache unfinished. */
static bool fetch_optimised(const struct image *image, struct shortcut *shortcut)
{
    struct digest key;
    for (enum native_compiler compiler = 0; compiler < NATIVE_COMPILER_COUNT; compiler++)
        if (native_key(image->toolchain, &shortcut->unit, compiler, &key) &&
            cache_fetch(&image->toolchain->cache, key, &shortcut->image))
            break;
    if (shortcut->image.size && ptx_mentions_sass(&image->ptx))
        text_release(&shortcut->image);
    return shortcut->image.size;
}

static ptxl_status compile_quick(const struct image *image, struct shortcut *shortcut, struct diagnostic *diagnostic)
{
    uint32_t sm = image->toolchain->gpu->sm;
    if (sm != QUICK_SM)
        return fail(diagnostic, PTXL_ERROR_DECLINED, "quick compiles only for sm_%d, and the GPU is sm_%u", QUICK_SM,
                    sm);
    if (check_stack_is_bounded(shortcut->module, diagnostic))
        return diagnostic->status;
    struct cubin cubin = {.accelerated = strstr(shortcut->module->target_words, "sm_90a")};
    ptxl_status status = quick_image_for_module(
        shortcut->module, &(struct quick_options){.max_registers = image->max_registers}, &cubin, diagnostic);
    if (!status)
        status = cubin_write(&cubin, &shortcut->image, diagnostic);
    cubin_release(&cubin);
    return status;
}

static ptxl_status check_load(const struct image *image, const struct shortcut *shortcut, struct diagnostic *diagnostic)
{
    if (image->jit_option)
        return fail(diagnostic, PTXL_ERROR_DECLINED, "it is loaded with %s", image->jit_option);
    if (shortcut->module && shortcut->module->is_debug)
        return fail(diagnostic, PTXL_ERROR_DECLINED, "it is to be compiled for a debugger");
    if (image->is_library && !gpus_are_alike(image->toolchain->gpu))
        return fail(diagnostic, PTXL_ERROR_DECLINED, "it is loaded for GPUs of several architectures");
    if (shortcut->module && shortcut->module->target > image->toolchain->gpu->sm)
        return fail(diagnostic, PTXL_ERROR_DECLINED, "it has .target %s", shortcut->module->target_words);
    return PTXL_OK;
}

void shortcut_find(const struct image *image, bool may_interpret, struct shortcut *shortcut)
{
    const struct preload *state = preload_state();
    struct diagnostic diagnostic;
    *shortcut = (struct shortcut){.way = "cache",
                                  .unit = {.kernel = IR_NO_INDEX,
                                           .stand_alone = true,
                                           .architecture = {.sm = image->toolchain->gpu->sm},
                                           .fmad = state->fmad,
                                           .max_registers = image->max_registers,
                                           .ptxas_options = state->ptxas_options.words.items}};
    if (cache_is_on(&state->cache) && !check_load(image, shortcut, &diagnostic)) {
        shortcut->unit.source = digest_of(image->ptx.bytes, image->ptx.size);
        if (!state->only_interp && fetch_optimised(image, shortcut))
            return;
    }
    shortcut->way = "driver";
    if (ptx_parse(image->ptx.bytes, image->ptx.size, &shortcut->module, &diagnostic) ||
        check_load(image, shortcut, &diagnostic)) {
        add_reason(shortcut, &diagnostic);
        return;
    }
    if (!state->only_interp && !compile_quick(image, shortcut, &diagnostic)) {
        shortcut->way = "quick";
        return;
    }
    if (!state->only_interp)
        add_reason(shortcut, &diagnostic);
    text_release(&shortcut->image);
    if (!may_interpret)
        shortcut_give_up(shortcut, "interp cannot serve the driver's linker");
    else if (interpret_make_stubs(image, shortcut->module, &shortcut->image, &diagnostic))
        add_reason(shortcut, &diagnostic), text_release(&shortcut->image);
    else
        shortcut->way = "interp";
}

/* ---- The optimised compile. Starting one prints the module and runs programs, so a thread does that ---- */

struct errand {
    struct toolchain *toolchain;
    struct native_unit unit;
    struct ir_module *owned; /* The unit's module, or NULL if that is to be parsed from `ptx`. */
    struct text ptx;
};

static pthread_mutex_t errands_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t errand_ended = PTHREAD_COND_INITIALIZER;
static unsigned errands;
static pid_t errands_process;

static void count_errands(int change)
{
    pthread_mutex_lock(&errands_lock);
    errands = (errands_process == getpid() ? errands : 0) + change;
    errands_process = getpid();
    pthread_cond_broadcast(&errand_ended);
    pthread_mutex_unlock(&errands_lock);
}

/* A forked child has none of the threads. */
__attribute__((destructor)) static void wait_for_errands(void)
{
    if (errands_process != getpid())
        return;
    pthread_mutex_lock(&errands_lock);
    while (errands)
        pthread_cond_wait(&errand_ended, &errands_lock);
    pthread_mutex_unlock(&errands_lock);
}

static void *run_errand(void *argument)
{
    struct errand *errand = argument;
    struct native_job *job = NULL;
    struct diagnostic diagnostic;
    ptxl_status status =
        errand->owned ? PTXL_OK : ptx_parse(errand->ptx.bytes, errand->ptx.size, &errand->owned, &diagnostic);
    errand->unit.module = errand->owned;
    if (!status && !cache_is_writable(&errand->toolchain->cache))
        status = fail(&diagnostic, PTXL_ERROR_SYSTEM, "the cache, %.1000s, cannot be written",
                      errand->toolchain->cache.directory);
    if (!status)
        status = native_job_start(errand->toolchain, &errand->unit, false, &job, &diagnostic);
    journal(SAW_BACKGROUND, status ? diagnostic.message : "", NULL);
    native_job_free(job);
    ir_module_free(errand->owned);
    text_release(&errand->ptx);
    free(errand);
    count_errands(-1);
    return NULL;
}

static void optimise_in_background(const struct image *image, struct shortcut *shortcut, bool may_take_module)
{
    struct errand *errand = malloc(sizeof *errand);
    if (!errand)
        return;
    *errand = (struct errand){image->toolchain, shortcut->unit, may_take_module ? shortcut->module : NULL, {0}};
    if (may_take_module)
        shortcut->module = NULL;
    else
        text_append(&errand->ptx, image->ptx.bytes, image->ptx.size);
    if (errand->ptx.failed) {
        free(errand);
        return;
    }
    /* The program's signals are for its own threads. */
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    count_errands(1);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = !pthread_create(&thread, NULL, run_errand, errand);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started)
        pthread_detach(thread);
    else
        run_errand(errand);
}

void shortcut_conclude(const struct image *image, struct shortcut *shortcut, void *loaded)
{
    bool is_quick = strcmp(shortcut->way, "quick") == 0, is_interp = strcmp(shortcut->way, "interp") == 0;
    journal(SAW_COMPILE, shortcut->way, NULL);
    if (shortcut->reason.size) {
        struct text subject = {0}, detail = {0};
        put_kernel_names(shortcut->module, &subject);
        text_format(&detail, "%s: %s", is_interp ? "ran on interp" : "went to the driver", shortcut->reason.bytes);
        journal(SAW_FALLBACK, subject.bytes, detail.bytes);
        text_release(&subject);
        text_release(&detail);
    }
    if ((is_quick || is_interp) && cache_is_on(&preload_state()->cache) && !ir_has_inline_sass(shortcut->module))
        optimise_in_background(image, shortcut, is_quick);
    if (is_interp)
        interpret_adopt(shortcut->module, loaded, image->is_library);
    else
        ir_module_free(shortcut->module);
    text_release(&shortcut->image);
    text_release(&shortcut->reason);
}
