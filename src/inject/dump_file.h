/* The files that `exec --dump` writes. The first line names the kernel and has a digest of the rest as it was written.
 * That tells an edited file from one that is not, and tells apart kernels of one name. */
#ifndef PTXLAB_INJECT_DUMP_FILE_H
#define PTXLAB_INJECT_DUMP_FILE_H

#include "native/digest.h"
#include "ptx/lexer.h"

#include "base/text.h"

enum { READABLE_NAME_SIZE = 121 };

/* A name for the kernel's file, such as "n.fill_int" for n::fill<int>. It has only letters, digits, `_` and `.`. */
void readable_name(const char *kernel, char name[READABLE_NAME_SIZE]);

struct dump_heading {
    struct span kernel; /* Empty if the text is not a dump. */
    struct digest original;
    bool is_edited;
    bool is_other_version; /* Of the heading's format, so nothing else is known. */
};

/* Fills an empty text with the file for this code of the kernel. */
void dump_compose(const char *kernel, const struct text *code, struct text *file);
/* The text is normalised. */
struct dump_heading dump_read_heading(const struct text *file);

/* Reads and normalises a text file, giving 0 or an errno value. */
int dump_read_file(const char *path, struct text *text);

#endif
