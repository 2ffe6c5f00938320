/* Loads the batch's kernels: those that the build compiled, if they suit the GPU, or else as the builder makes them. */
#include "batch/batch.h"

#include <stdio.h>
#include <string.h>

#define IMAGE(name, path)                                                                                 \
    __asm__(".pushsection .rodata\n.balign 16\nbatch_" #name "_begin: .incbin \"" path "\"\nbatch_" #name \
            "_end:\n.popsection");                                                                        \
    extern const uint8_t batch_##name##_begin[] __attribute__((visibility("hidden")));                    \
    extern const uint8_t batch_##name##_end[] __attribute__((visibility("hidden")));
#include "batch_images.def"
#undef IMAGE

static const struct image {
    const char *name;
    const uint8_t *begin, *end;
} images[] = {
#define IMAGE(name, path) {#name, batch_##name##_begin, batch_##name##_end},
#include "batch_images.def"
    {0},
};

static const struct image *find_image(const ptxl_batch *batch, enum kernel_kind kind)
{
    /* Some do not depend on all of the variant. */
    bool is_fast = batch->variant.fast_math && (kind == KERNEL_PREPARE || kind == KERNEL_INTERPRET);
    ptxl_type type = kind == KERNEL_GATHER ? PTXL_F32 : batch->variant.type;
    char name[32];
    snprintf(name, sizeof name, "%s_%s", kernel_name(kind), is_fast ? "fast" : builder_type_name(type));
    for (const struct image *image = images; image->name && batch->context->gpu.sm == 90; image++)
        if (strcmp(image->name, name) == 0)
            return image;
    return NULL;
}

static ptxl_status load_kernel(ptxl_batch *batch, enum kernel_kind kind, struct diagnostic *diagnostic)
{
    const struct image *image = find_image(batch, kind);
    ptxl_module_options options = {.size = sizeof options, .language = PTXL_LANGUAGE_CUBIN};
    ptxl_module **module = &batch->modules[kind];
    if (image &&
        !ptxl_module_load(batch->context, image->begin, (size_t)(image->end - image->begin), &options, module, NULL))
        return PTXL_OK;
    ptxl_builder *builder = kernel_build(kind, &batch->variant);
    if (!builder)
        return fail_memory(diagnostic);
    ptxl_error *error;
    ptxl_status status = ptxl_builder_load(builder, batch->context, NULL, module, &error);
    ptxl_builder_free(builder);
    return batch_absorb(status, &error, diagnostic);
}

ptxl_status batch_load_kernels(ptxl_batch *batch, struct diagnostic *diagnostic)
{
    ptxl_launch_options options = {.size = sizeof options, .engine = batch_engine(batch->context)};
    for (enum kernel_kind kind = 0; kind < KERNEL_KIND_COUNT; kind++) {
        ptxl_error *error;
        if (load_kernel(batch, kind, diagnostic) ||
            batch_absorb(ptxl_prepare(ptxl_module_kernel(batch->modules[kind], 0), &options, NULL, &error), &error,
                         diagnostic))
            return diagnostic->status;
    }
    return PTXL_OK;
}
