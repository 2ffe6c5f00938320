/* Works out from its first records how a delimited file is laid out. */
#ifndef PTXLAB_DATA_LAYOUT_H
#define PTXLAB_DATA_LAYOUT_H

#include "data/records.h"

struct table_layout {
    char delimiter;
    uint32_t first_line; /* Of the header, or if there is none of the data. Titles come before it. */
    bool has_header;
};

ptxl_status layout_detect(const char *text, size_t size, struct table_layout *layout, struct diagnostic *diagnostic);

#endif
