/* ptxlab: an interpreter that stays on the GPU and takes jobs, with no launch, compile or module load for any of them.
 * docs/resident.md says what is guaranteed. The conventions are those of ptxlab.h. In a CPU context the cpu engine runs
 * each job as it is submitted. */
#ifndef PTXLAB_RESIDENT_H
#define PTXLAB_RESIDENT_H

#include "ptxlab/channel.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ptxl_resident ptxl_resident;
typedef struct ptxl_resident_program ptxl_resident_program;
typedef uint64_t ptxl_job;

typedef struct ptxl_resident_options {
    size_t size;
    unsigned workers; /* Each runs one block at a time. Default, and at most: one for each multiprocessor. */
    /* The largest block whose threads work together, and its shared memory. Defaults: 256 and 16 KiB. */
    unsigned threads;
    unsigned shared_bytes;
    unsigned local_bytes; /* For each thread's variables, spills and calls. Default: 2 KiB. */
    size_t code_bytes;    /* For all programs' bytecode. Default: 16 MiB. */
    double idle_seconds;  /* It parks after this long without a job. Default: 0.005. */
} ptxl_resident_options;

/* Loads the interpreter, which waits for running kernels. It starts with the first job. */
PTXL_API ptxl_status ptxl_resident_create(ptxl_context *context, const ptxl_resident_options *options,
                                          ptxl_resident **resident, ptxl_error **error);
/* Waits for its jobs. Its programs must have been freed. Accepts NULL. */
PTXL_API void ptxl_resident_free(ptxl_resident *resident);

/* Makes a program of one kernel, from a source as for ptxl_module_load. `kernel` may be NULL for the only one. */
PTXL_API ptxl_status ptxl_resident_add(ptxl_resident *resident, const void *source, size_t size,
                                       const ptxl_module_options *options, const char *kernel,
                                       ptxl_resident_program **program, ptxl_error **error);
/* Jobs submitted before these return run all of the old program or all of the new, and later ones the new. Its
 * parameters must keep their sizes, and its variables start afresh. After a failure the old program stays. */
PTXL_API ptxl_status ptxl_resident_replace(ptxl_resident_program *program, const void *source, size_t size,
                                           const ptxl_module_options *options, ptxl_error **error);
/* Puts `text` in place of `count` lines of the program's PTX from `line`, which counts from 1. */
PTXL_API ptxl_status ptxl_resident_patch(ptxl_resident_program *program, uint32_t line, uint32_t count,
                                         const char *text, ptxl_error **error);
/* Jobs that were submitted still run. Accepts NULL. */
PTXL_API void ptxl_resident_program_free(ptxl_resident_program *program);

/* As ptxl_launch, but in no stream: the job's data must be ready, and it may run before or beside any other job. It
 * waits only for room in the queue, for no longer than the options' timeout. `job` may be NULL. */
PTXL_API ptxl_status ptxl_resident_submit(ptxl_resident_program *program, const ptxl_launch_options *options,
                                          void **arguments, ptxl_job *job, ptxl_error **error);

#define PTXL_ALL_JOBS ((ptxl_job)0)

/* When it succeeds, the host and every stream see what the job wrote. The timeout may be 0 or PTXL_NO_TIMEOUT. */
PTXL_API ptxl_status ptxl_resident_wait(ptxl_resident *resident, ptxl_job job, double timeout_seconds,
                                        ptxl_error **error);

/* Bracket a CUDA call of your own that waits for every kernel, such as cudaFree, while other threads submit. In between
 * the interpreter finishes its jobs and parks, and new ones wait. The library does this around its own such calls. */
PTXL_API void ptxl_resident_pause(ptxl_resident *resident);
PTXL_API void ptxl_resident_resume(ptxl_resident *resident);

#ifdef __cplusplus
}
#endif
#endif
