/* A worker's side: it takes jobs from the server, one at a time, until that goes away. */
#ifndef PTXLAB_STUDIO_JOB_H
#define PTXLAB_STUDIO_JOB_H

#include "studio/folder.h"
#include "terminal/report.h"

struct job {
    json_t *request;
    const char *source; /* What followed the request's line. */
    size_t source_size;
    json_t *reply; /* An object, to be filled in. */
    struct text payload;
    bool retires; /* Set it if the process cannot be used again. */
};

struct job_kind {
    const char *name;
    void (*run)(struct job *job);
};

/* The list ends with a zeroed kind. */
enum exit_status job_serve(const struct job_kind *kinds);
/* One message of the server's. The job comes with its reply begun, and leaves with its request, to be released. */
void job_carry_out(struct job *job, const struct job_kind *kinds, const char *message, size_t size);

/* A field of the request; "" or 0 if it is missing. */
const char *job_string(const struct job *job, const char *name);
json_int_t job_number(const struct job *job, const char *name);
/* Sets a field of the reply, and takes over the value. */
void job_give(struct job *job, const char *name, json_t *value);
/* Adds to the reply's "problems". */
void job_add_problem(struct job *job, const ptxl_error *error);
/* The same unless the status is PTXL_OK, and frees the error. */
bool job_check(struct job *job, ptxl_status status, ptxl_error **error);

/* The process's context on that device, opened at first use. NULL after a problem. */
ptxl_context *job_context(struct job *job, ptxl_device device);
/* The request's name, language, architecture, fmad and maxRegisters. */
ptxl_module_options job_module_options(const struct job *job);
/* The job's source. NULL after a problem. */
ptxl_module *job_load(struct job *job, ptxl_device device);

/* ---- analysis.c ---- */

/* For CUDA, pairs of a line of its PTX, which depends on the chip, and the source line that it came from. */
void job_give_origins(struct job *job, const ptxl_module *module);
/* Problems and kernels, and quick's SASS, or for SASS what it assembles to. */
void job_check_source(struct job *job);
/* ptxas's SASS for PTX, with its lines. */
void job_compile_with_ptxas(struct job *job);

/* ---- reference.c ---- */

/* The instructions' names, help and variants. */
void job_list_instructions(struct job *job);
/* One mnemonic's operands. */
void job_explain_instruction(struct job *job);
/* The GPU and the tools. */
void job_describe_machine(struct job *job);

#endif
