/* The library that `ptxlab exec` preloads. Unlike libptxlab it has state of its own, prints, and may end the process.
 */
#ifndef PTXLAB_INJECT_PRELOAD_PRELOAD_H
#define PTXLAB_INJECT_PRELOAD_PRELOAD_H

#include "inject/complain.h"
#include "inject/exec.h"
#include "inject/replacement.h"

/* ---- state.c ---- */

struct preload {
    struct session session;
    struct records plan;
    const char *dump; /* The folder, or NULL. */
    bool overrides;   /* Or has unedited dumps to tick off. */
    bool quick;
    bool only_interp;
    bool fmad;
    struct command ptxas_options;
    struct cache cache;
};

/* NULL if this process is to be left alone. Otherwise it never changes again. */
const struct preload *preload_state(void);

void journal(const char *kind, const char *subject, const char *detail);
/* Ends the process, after a failure that has been reported. */
_Noreturn void preload_stop(void);

/* The current context's GPU, or else the first. Only its driver, device and versions are set. NULL if there is none. */
struct toolchain *toolchain_for_current_gpu(void);
/* Whether every GPU has that one's architecture, so that machine code for it will do for a library. */
bool gpus_are_alike(const struct gpu *gpu);

/* ---- image.c ---- */

/* What the driver would use of an image. */
struct image {
    struct toolchain *toolchain;
    unsigned max_registers; /* From the load's options, or 0. */
    const char *jit_option; /* The name of one that only the driver's compiler honours, or NULL. */
    bool is_library;

    bool has_code;   /* Machine code that suits the GPU, so that there would be no JIT. */
    struct text ptx; /* What that was compiled from, or what the JIT would compile; empty if there is none. */
    bool borrows_ptx;
    struct text file; /* The machine code. */
    struct outline outline;
    struct cubin cubin;
    bool has_cubin; /* `file` has been read into it. */
};

/* `bytes` is PTX, a cubin, a fatbin or its wrapper. Without `closely`, nothing is unpacked or read but PTX that would
 * meet the JIT. What is not understood is left empty, for the driver to judge. */
void image_open(struct image *image, const void *bytes, bool closely);
/* Whether a file holds all that its headers say. */
bool image_is_whole(const struct text *file);
void image_release(struct image *image);

struct name_list image_kernels(const struct image *image);
/* Fills an empty text with the file that --dump writes for the kernel. */
ptxl_status image_dump_kernel(const struct image *image, const char *kernel, ptxl_language language, struct text *file,
                              struct diagnostic *diagnostic);

/* Compiles PTX to machine code as an ordinary run would. With `kernel`, the others are left out. */
ptxl_status image_compile(const struct image *image, const struct text *ptx, const char *kernel, struct text *cubin,
                          struct diagnostic *diagnostic);

/* ---- dump.c and override.c, which end the process after a failure ---- */

void dump_image(const struct image *image);
/* False if no file applies. Otherwise fills an empty text with the image to load. */
bool override_image(const struct image *image, struct text *result);

/* ---- quick.c ---- */

/* What is done with PTX in place of the JIT. */
struct shortcut {
    const char *way;   /* As SAW_COMPILE has it. */
    struct text image; /* To be loaded; empty if the driver is to compile the original. */
    struct ir_module *module;
    struct native_unit unit;
    struct text reason; /* Why a quicker way was not taken; empty if there was none. */
};

/* `may_interpret` is false if the result is not loaded as a module or a library. */
void shortcut_find(const struct image *image, bool may_interpret, struct shortcut *shortcut);
/* Leaves it to the driver after all. */
void shortcut_give_up(struct shortcut *shortcut, const char *reason);
/* Records what was done, starts the optimised compile, and releases the rest. `loaded` is the module or library that
 * the shortcut's image became, or NULL. */
void shortcut_conclude(const struct image *image, struct shortcut *shortcut, void *loaded);

/* ---- stubs.c ---- */

/* Fills an empty text with the module's variables, and kernels that only trap. That gives the program handles and
 * storage of the driver's own, at little cost. */
ptxl_status interpret_make_stubs(const struct image *image, const struct ir_module *module, struct text *stubs,
                                 struct diagnostic *diagnostic);

/* ---- interpret.c ---- */

/* Takes over the module, whose stubs have been loaded. */
void interpret_adopt(struct ir_module *module, void *loaded, bool is_library);
void interpret_forget(void *loaded);

struct launch_request {
    cuda_function function;
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t shared_bytes;
    ptxl_stream stream;
    void **arguments;
    void **extra;
    const char *needs_code; /* Why interp will not do for this launch, or NULL. */
    bool is_recorded;       /* It runs later, in no stream that is known now. */
};

/* Costs one load from memory, for the launches of a program that has no stubs. */
bool interpret_is_idle(void);
/* True if the launch has been made or refused, with *result. Otherwise it is to go on with request->function. */
bool interpret_launch(struct launch_request *request, cuda_result *result);

#endif
