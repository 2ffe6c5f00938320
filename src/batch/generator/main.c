/* Prints one of the batch kernels as PTX, for the build to compile ahead of time. */
#include "batch/kernels/kernels.h"

#include "base/file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    if (argc != 5) {
        fputs("usage: batch_generator KERNEL f32|fast|f64 SM OUT.ptx\n", stderr);
        return 2;
    }
    enum kernel_kind kind = 0;
    while (kind + 1 < KERNEL_KIND_COUNT && strcmp(argv[1], kernel_name(kind)) != 0)
        kind++;
    struct variant variant = variant_for(strcmp(argv[2], "f64") == 0 ? PTXL_F64 : PTXL_F32,
                                         strcmp(argv[2], "fast") == 0, (uint32_t)strtoul(argv[3], NULL, 10));
    ptxl_builder *builder = kernel_build(kind, &variant);
    ptxl_error *error = NULL;
    char *text = NULL;
    size_t size;
    int failure = ptxl_builder_print(builder, &text, &size, &error) ? -1 : file_write(argv[4], text, size);
    if (failure)
        fprintf(stderr, "%s: %s\n", argv[4], error ? ptxl_error_text(error) : strerror(failure));
    ptxl_error_free(error);
    ptxl_free(text);
    ptxl_builder_free(builder);
    return failure != 0;
}
