/* The resident interpreter as the runtime keeps it: resident.c has its life and its jobs, and resident_programs.c its
 * programs. */
#ifndef PTXLAB_RUNTIME_RESIDENT_H
#define PTXLAB_RUNTIME_RESIDENT_H

#include "interp/resident.h"
#include "ptxlab/resident.h"
#include "runtime/mapping.h"
#include "runtime/module.h"

/* A program's code at one time. It never changes, and lasts as long as its program or a job holds it. */
struct program_version {
    ptxl_module *module;
    ptxl_kernel *kernel;
    struct loaded_code code;
    uint32_t holders;
    struct program_version *next_retired;
};

struct ptxl_resident_program {
    ptxl_resident *resident;
    char *kernel_name;
    pthread_mutex_t edit_lock;
    struct program_version *current; /* Changed under both that lock and the resident's. */
};

struct code_extent {
    size_t offset;
    size_t size;
};

/* Each worker's orders, as far as the host has seen them carried out. */
struct order_book {
    uint32_t given;
    uint32_t done;
    uint16_t jobs[WORKER_ORDERS];
};

struct job_record {
    ptxl_job id; /* 0 while the record is free. */
    struct program_version *version;
    uint32_t orders_left;
};

enum { RESIDENT_JOBS = 1024 };

struct ptxl_resident {
    ptxl_context *context;
    ptxl_resident_options options;
    struct residence residence;
    ptxl_stream stream;
    struct mapping code, jobs, workers;
    pthread_t keeper;
    bool has_keeper;

    pthread_mutex_t lock; /* Guards what follows. It is never held through a driver call that waits for a kernel. */
    pthread_cond_t woken;
    bool running; /* The workers have been started, and not since ordered to park. */
    bool closing;
    bool had_jobs; /* Since the keeper last looked. */
    uint64_t submitted;
    struct order_book *books;
    struct job_record records[RESIDENT_JOBS];
    uint16_t free_records[RESIDENT_JOBS];
    uint32_t free_count;
    ARRAY(struct code_extent) extents; /* In use, in order. */
    struct program_version *retired;
    uint32_t retired_count;
};

/* With the lock held. */
void version_release(ptxl_resident *resident, struct program_version *version);
/* Without it. Frees the versions that nothing holds; unless `all`, not yet those for which the GPU must stop. */
void versions_sweep(ptxl_resident *resident, bool all);
/* With the lock held: takes in what the workers have finished. */
void resident_reap(ptxl_resident *resident);

#endif
