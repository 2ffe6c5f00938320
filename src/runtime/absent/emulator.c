/* For a tree without the emulator. */
#include "emulator/emulator.h"

static ptxl_status decline(struct diagnostic *diagnostic)
{
    return fail(diagnostic, PTXL_ERROR_DECLINED, "the emulator is not available in this build");
}

ptxl_status emulator_load(const struct cubin *cubin, const struct emulator_options *options,
                          struct emulator_module **module, struct diagnostic *diagnostic)
{
    (void)cubin, (void)options, (void)module;
    return decline(diagnostic);
}

void emulator_unload(struct emulator_module *module)
{
    (void)module;
}

ptxl_status emulator_find_kernel(struct emulator_module *module, const char *name,
                                 const struct emulator_kernel **kernel, struct diagnostic *diagnostic)
{
    (void)module, (void)name, (void)kernel;
    return decline(diagnostic);
}

ptxl_status emulator_launch(const struct emulator_kernel *kernel, const struct engine_launch *launch,
                            struct diagnostic *diagnostic)
{
    (void)kernel, (void)launch;
    return decline(diagnostic);
}
