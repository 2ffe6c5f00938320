/* One of nvcc's tools, as `ptxlab build` has it run. See inject/build.h. */
#ifndef PTXLAB_INJECT_STEP_STEP_H
#define PTXLAB_INJECT_STEP_STEP_H

#include "inject/build.h"

struct task {
    struct build_request request;
    bool defines; /* A declaration of the kernel is to get a body. */
};

struct step {
    struct session session;
    struct records plan;
    ARRAY(struct task) tasks;
    char tool[PATH_MAX]; /* The real one. */
    char **arguments;    /* Without the tool's name. */
};

/* Each gives the exit status. The first serves cudafe++. */
int step_host_side(struct step *step);
int step_front_end(struct step *step);
int step_assembler(struct step *step);

/* A file of the session that belongs to this process alone. */
struct session_path step_path(const struct step *step, const char *ending);
/* Where the PTX lies that takes this file's place for sm_90's machine code, if there is any. */
struct session_path step_variant_path(const struct step *step, const char *ptx);
/* Offers the text as the result of an --extract. */
bool step_offer_extract(const struct step *step, uint32_t task, struct architecture architecture,
                        const struct text *text);

/* Carries out the tasks that apply to the source, on its PTX. Only the `first` of its PTX texts is recorded. */
bool step_edit_ptx(const struct step *step, const struct unit *unit, const char *file, bool first, struct text *ptx);
/* Whether each task has found exactly one kernel, now that every source has been seen. */
bool step_check_matches(const struct step *step, const struct dry_run *run, const struct records *journal);

static inline bool task_applies(const struct task *task, const char *source)
{
    return !task->request.source || same_file(task->request.source, source);
}

#endif
