/* Stands in for the printer in a tree that lacks it. */
#include "ptx/ptx.h"

#ifdef WITHOUT_PRINTER
ptxl_status ptx_print(const struct ir_module *module, const struct ptx_print_options *options, struct text *text,
                      struct diagnostic *diagnostic)
{
    (void)module, (void)options, (void)text;
    return fail(diagnostic, PTXL_ERROR_DECLINED, "this build has no printer");
}
#endif
