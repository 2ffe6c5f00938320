#ifndef PTXLAB_SASS_TABLE_READER_H
#define PTXLAB_SASS_TABLE_READER_H

#include "base/arena.h"
#include "sass/table.h"

/* Fills in a zeroed architecture from a table's text. All that it points to, but for its name tables, is in the arena.
 */
ptxl_status sass_table_read(const char *text, size_t size, struct arena *arena, struct sass_architecture *architecture,
                            struct diagnostic *diagnostic);

#endif
