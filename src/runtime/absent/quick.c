/* For a tree without the compiler. */
#include "quick/quick.h"

ptxl_status quick_compile_kernel(const struct quick_request *request, struct cubin *cubin,
                                 struct quick_statistics *statistics, struct diagnostic *diagnostic)
{
    (void)request, (void)cubin, (void)statistics;
    return fail(diagnostic, PTXL_ERROR_DECLINED, "the quick engine is not available in this build");
}
