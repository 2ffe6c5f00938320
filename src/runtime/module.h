/* A module and its kernels, and the parts of the runtime that serve them. context.h gives the order of the locks. */
#ifndef PTXLAB_RUNTIME_MODULE_H
#define PTXLAB_RUNTIME_MODULE_H

#include "emulator/emulator.h"
#include "engine/engine.h"
#include "native/native.h"
#include "runtime/context.h"
#include "runtime/race.h"

enum { DEFAULT_SM = 90 };

/* The module's variables, which every engine shares. It is made at first use. */
struct storage {
    bool ready;
    uint64_t *addresses; /* By variable index, for .global and .const ones. */
    bool *written;       /* By variable index: a .const one no longer holds its initialiser. */
    uint64_t const_address;
    ARRAY(uint64_t) allocations;
};

struct ptxl_module {
    ptxl_context *context;
    struct arena arena;
    const char *name;
    struct text source; /* Normalised PTX, for errors and for the cache's key. */
    bool from_cuda;
    bool line_info;
    struct ir_module *ir;
    struct native_unit unit; /* The options for native; its source digest is set when `hashed`. */
    ptxl_kernel *kernels;
    uint32_t kernel_count;
    bool is_machine_code;
    struct ptxl_cubin *cubin; /* These two hold machine code on the CPU. */
    struct emulator_module *emulator;

    /* Addresses of functions and generic addresses of .const differ between native and our own engines, and kernels may
     * store them. A module that takes any is pinned: its kernels share pin_lock, which guards the one engine that they
     * all use. */
    bool pinned;
    pthread_mutex_t pin_lock;
    ptxl_engine pinned_engine; /* PTXL_ENGINE_AUTO until it is settled. Interp stands for quick too. */

    pthread_mutex_t lock; /* Guards what follows, and the arena once the module is loaded. */
    bool hashed;
    struct storage storage;
    ARRAY(cuda_module) images;
    cuda_module whole_image; /* One that has every kernel, or NULL. */
};

struct native_function {
    cuda_function handle; /* NULL until an image is loaded. */
    uint32_t max_threads;
    uint32_t registers;
    uint32_t shared_allowed; /* Dynamic bytes opted in to. */
};

/* A kernel's quick code under one register limit. */
struct quick_version {
    struct quick_version *next;
    unsigned limit;
    unsigned registers;
    bool spills;
    struct native_function function; /* On a GPU. The rest is for the CPU. */
    struct cubin cubin;
    struct emulator_module *emulator;
    const struct emulator_kernel *emulated;
};

enum tiering_stage { TIER_NEW, TIER_MEASURING, TIER_COMPILING, TIER_SETTLED };

/* How `auto` moves a kernel from interp or quick to native. One launch at a time is timed, and stands for those that
 * are not. */
struct tiering {
    enum tiering_stage stage;
    struct native_job *job;
    cuda_event start;
    cuda_event end;
    bool timing;         /* The events are in flight. */
    double seen_running; /* When the timed launch was first seen to have started, or 0. */
    uint64_t launches;   /* Since a timed one last ended. */
    uint64_t samples;
    uint64_t threads;      /* Of the last one timed, */
    double launch_seconds; /* and how long it took. */
    double batch_seconds;  /* Of all that it stood for. */
    double total_seconds;
    ptxl_engine engine; /* Of the last launch timed. */
    struct race race;
    bool called_long;
    unsigned failed_drains;
    double next_drain;
    /* The context's watch_lock guards these two. */
    bool watched;
    ptxl_kernel *next_watched;
};

struct ptxl_kernel {
    ptxl_module *module;
    const struct ir_function *function;
    const char *display_name; /* Made when first asked for, under the module's lock. */

    pthread_mutex_t own_lock;
    pthread_mutex_t *lock; /* Guards what follows. */
    struct ir_layout layout;
    struct engine_kernel view; /* view.layout is NULL until the first launch. */
    uint32_t sass_line;        /* Of inline SASS that it can reach, or 0. */
    double statements;         /* With its callees'. */
    double steps;              /* A guess at how many of them a thread runs. */
    void *program;             /* For the context's engine. */
    struct quick_version *quick;
    struct quick_compile *head_start; /* On the context's second thread, while interp serves the launches. */
    bool quick_declined;
    bool needs_native;
    struct native_function native;
    struct tiering tiering;
};

static inline uint64_t launch_threads(const struct engine_launch *launch)
{
    uint64_t threads = 1;
    for (int axis = 0; axis < 3; axis++)
        threads *= (uint64_t)launch->grid[axis] * launch->block[axis];
    return threads;
}

/* ---- module.c ---- */

/* Accepts a NULL module. */
ptxl_status module_report(const ptxl_module *module, const struct diagnostic *diagnostic, ptxl_error **error);
/* Makes a module that has no source of `ir`, which is taken over. The digest stands for it in the cache. */
ptxl_status module_adopt(ptxl_context *context, struct ir_module *ir, struct digest digest,
                         const ptxl_module_options *options, ptxl_module **module, ptxl_error **error);
/* What native compiles to run this kernel, or all of them for IR_NO_INDEX, on that architecture. */
struct native_unit module_unit(ptxl_module *module, uint32_t kernel, uint32_t sm);

/* ---- machine_code.c ---- */

/* Gives the module its image and its IR, from a source that is .sass text or a cubin. */
ptxl_status machine_code_load(ptxl_module *module, ptxl_language language, struct diagnostic *diagnostic);
void machine_code_release(ptxl_module *module);
/* On the CPU. With no parameters it only checks that the emulator takes the kernel. */
ptxl_status machine_code_emulate(const ptxl_kernel *kernel, const struct engine_launch *launch,
                                 struct diagnostic *diagnostic);

/* ---- launch.c ---- */

/* Gives the kernel its layout and its module's storage. The kernel's lock is held, unless no other thread knows it. */
ptxl_status kernel_make_ready(ptxl_kernel *kernel, struct diagnostic *diagnostic);

/* For a debugger, which runs the launch itself: checks it, fills in kernel->view, and packs the arguments in `block`.
 */
ptxl_status launch_describe(ptxl_kernel *kernel, const ptxl_launch_options *options, void **arguments,
                            unsigned char *block, struct engine_launch *launch, struct diagnostic *diagnostic);

/* Settles a pinned module's engine as `auto` would, if it has none yet. No lock may be held. */
ptxl_status module_settle_engine(ptxl_module *module, struct diagnostic *diagnostic);

/* ---- storage.c: called with the module's lock held ---- */

ptxl_status storage_create(ptxl_module *module, struct diagnostic *diagnostic);
/* Rewrites the relocations that native_resolves(), given their targets' addresses in order. */
ptxl_status storage_relocate(ptxl_module *module, const uint64_t *addresses, struct diagnostic *diagnostic);

/* ---- quick.c and estimate.c: called with the kernel's lock held ---- */

/* Whether the context's device runs quick's code. */
bool quick_suits(const ptxl_context *context);
/* Does the work that would otherwise delay the first compile. */
void quick_warm_up(const ptxl_context *context);
/* The code that serves this launch, or NULL if there is none yet. */
struct quick_version *quick_find(const ptxl_kernel *kernel, const struct engine_launch *launch);
/* Finds it or makes it. Loading it on a GPU waits for every running kernel. */
ptxl_status quick_prepare(ptxl_kernel *kernel, const struct engine_launch *launch, struct quick_version **found,
                          struct diagnostic *diagnostic);
/* Starts on the code for this launch in the background, for quick_prepare to finish, unless that looks wasteful. */
void quick_take_head_start(ptxl_kernel *kernel, const struct engine_launch *launch);
/* How long the head start has been compiling; 0 once it is done. */
double quick_head_start_seconds(const ptxl_kernel *kernel);
/* Ends it early, if there is one. */
void quick_drop_head_start(ptxl_kernel *kernel);
/* The module unloads the images. */
void quick_release(ptxl_kernel *kernel);

/* Fills in the kernel's sass_line, statements and steps from its layout. */
void estimate_work(ptxl_kernel *kernel);
/* The seconds that moving to quick now should save over interp; not positive if it would not pay. */
double estimate_quick_gain(const ptxl_kernel *kernel, const struct engine_launch *launch);
/* The seconds of the kernel's launches that are still queued, if they are like this one. */
double estimate_queued(const ptxl_kernel *kernel, const struct engine_launch *launch);

/* ---- image.c: machine code on the GPU. Called with the kernel's lock held ---- */

/* Both leave the kernel ready for native_launch. Loading waits for every running kernel. */
ptxl_status image_load(ptxl_kernel *kernel, const struct text *cubin, bool whole, struct diagnostic *diagnostic);
ptxl_status image_compile_and_load(ptxl_kernel *kernel, struct diagnostic *diagnostic);
/* As above, if there is an image in the module or the cache. */
bool image_find(ptxl_kernel *kernel);
ptxl_status image_load_quick(ptxl_kernel *kernel, const struct text *cubin, struct native_function *function,
                             struct diagnostic *diagnostic);
/* With no parameters it only checks that the launch could go. */
ptxl_status image_launch(ptxl_kernel *kernel, struct native_function *native, const struct engine_launch *launch,
                         struct diagnostic *diagnostic);
/* Copies a .const variable from the storage to every loaded image. The module's lock is held instead. */
ptxl_status images_update_constant(ptxl_module *module, uint32_t variable, ptxl_stream stream,
                                   struct diagnostic *diagnostic);

/* ---- tiering.c: called with the kernel's lock held ---- */

/* Between launches: loads native code if there is any yet, and if that is safe now. */
void tiering_advance(ptxl_kernel *kernel);
/* Launches quick's or native's code, or on interp if that is NULL, and times the launch where that could tell anything.
 */
ptxl_status tiering_launch(ptxl_kernel *kernel, struct native_function *code, const struct engine_launch *launch,
                           struct diagnostic *diagnostic);
/* Whether our launches have finished, so that code can be loaded. It waits for no longer than `seconds`. */
bool tiering_may_load_within(ptxl_kernel *kernel, double seconds);
/* Waits for a background compile, if there is one, and loads its result. */
void tiering_finish(ptxl_kernel *kernel);
/* These two are called with no lock held. Looking takes in the progress of timed launches, and says whether any is
 * still in flight. */
bool tiering_look(ptxl_context *context);
void tiering_release(ptxl_kernel *kernel);

#endif
