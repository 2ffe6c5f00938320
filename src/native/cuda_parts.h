/* The steps of cuda_compile. */
#ifndef PTXLAB_NATIVE_CUDA_PARTS_H
#define PTXLAB_NATIVE_CUDA_PARTS_H

#include "native/cuda.h"

enum { CUDA_MAX_HEADER_BYTES = 1 << 30 };

/* What one compiler made of the source. */
struct cuda_attempt {
    struct text ptx;
    struct text dependencies; /* Every file that was read, each ending with a NUL; from nvcc only. */
    char file[PATH_MAX];      /* Where the error is. */
    struct diagnostic diagnostic;
    /* What the caret stood under, and how often that had come before in its line. nvcc shows lines with their macros
     * expanded, so its columns are not the file's. */
    char token[64];
    unsigned earlier_tokens;
};

/* Each fills in a zeroed attempt. */
ptxl_status cuda_try_nvrtc(const struct tool *nvrtc, const struct cuda_source *source, struct cuda_attempt *attempt);
ptxl_status cuda_try_nvcc(const struct tool *nvcc, const struct cuda_source *source, struct cuda_attempt *attempt);

/* Fills in the attempt's diagnostic and file from the first error in a compiler's log. */
ptxl_status cuda_explain(const char *compiler, const char *log, struct cuda_attempt *attempt);

/* Sets the diagnostic's column from the attempt's token, given the text of the file that the error is in. */
void cuda_find_column(struct cuda_attempt *attempt, const struct text *source);

/* Adds to the key every header of the user's that the source could include. False if that cannot be told without
 * preprocessing it. */
bool cuda_digest_headers(const struct cuda_source *source, struct digest *key);

/* How the links to include folders begin, in nvcc's scratch folder. */
#define CUDA_INCLUDE_LINK "ptxlab-include"

/* A compiler puts its working folder before each name in `.file`, and writes quotes in a way that PTX does not allow.
 * This mends both, so that the attempt's PTX is the same wherever it was made. */
ptxl_status cuda_rename_files(const char *folder, struct cuda_attempt *attempt);

#endif
