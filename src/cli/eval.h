/* What the parts of `ptxlab eval` share. */
#ifndef PTXLAB_CLI_EVAL_H
#define PTXLAB_CLI_EVAL_H

#include "base/text.h"
#include "cli/options.h"
#include "data/table.h"
#include "ptxlab/batch.h"

struct eval {
    const struct options *options;
    const struct element_type *type;
    struct text table_text; /* For messages. */
    struct table table;
    ptxl_programs *programs;
    ptxl_context *context;
    ptxl_batch *batch;
    ptxl_method method;
};

/* ---- eval.c ---- */

/* Evaluates every program over `rows` rows of the table's width. With a loss, the two columns serve as its target and
 * weights, or SIZE_MAX as none. `results` gets numbers of the chosen type. */
enum exit_status eval_rows(struct eval *eval, const double *values, size_t rows, ptxl_loss loss, size_t target,
                           size_t weights, void *results);
double eval_result(const struct eval *eval, const void *results, size_t index);

/* ---- eval_input.c ---- */

enum exit_status eval_read_table(struct eval *eval);
enum exit_status eval_read_programs(struct eval *eval, const char *const *variables);
/* Finds a column by name, and reports it if it cannot be used. */
enum exit_status eval_find_column(const struct eval *eval, const char *name, size_t *column);

/* ---- eval_output.c ---- */

enum exit_status eval_write_values(struct eval *eval);
enum exit_status eval_write_ranking(struct eval *eval, ptxl_loss loss, size_t target, size_t weights);
enum exit_status eval_write_image(struct eval *eval, const char *path);

#endif
