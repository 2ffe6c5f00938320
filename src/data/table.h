/* A table of named columns of numbers. A column that holds anything else is no error until it is wanted. */
#ifndef PTXLAB_DATA_TABLE_H
#define PTXLAB_DATA_TABLE_H

#include "base/arena.h"
#include "data/buffer.h"

/* Why a column cannot be used, and where. */
struct table_flaw {
    const char *message; /* NULL for none. */
    uint32_t line, column;
};

/* A zeroed struct is empty. Release it even after a failure. */
struct table {
    struct arena arena;
    size_t columns, rows;
    const char **names; /* All different, and a NULL after the last. With no header they are x0, x1 and so on. */
    struct table_flaw *flaws;
    double *values; /* [rows][columns] */
};

/* CSV and its kin, in UTF-8 with a newline alone at the end of each line. */
ptxl_status table_from_text(struct table *table, const char *text, size_t size, struct diagnostic *diagnostic);
/* A decoded .npy file of one or two dimensions. */
ptxl_status table_from_array(struct table *table, const struct buffer *array, struct diagnostic *diagnostic);
void table_release(struct table *table);

#endif
