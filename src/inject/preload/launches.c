/* The driver's ways to start a kernel. They matter only once a module has been given to interp. */
#include "inject/preload/hooks.h"
#include "inject/preload/preload.h"

#define PER_THREAD_STREAM ((ptxl_stream)2)
#define SHAPE grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream, arguments
#define REQUEST(extra, needs_code)                                                                               \
    {                                                                                                            \
        function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, stream, arguments, extra, \
            needs_code, false                                                                                    \
    }

static bool is_taken(struct launch_request *request, bool per_thread, cuda_result *result)
{
    if (interpret_is_idle() || hooks_are_bypassed)
        return false;
    if (per_thread && !request->stream)
        request->stream = PER_THREAD_STREAM;
    hooks_are_bypassed = true;
    bool taken = interpret_launch(request, result);
    hooks_are_bypassed = false;
    return taken;
}

static cuda_result launch(__typeof__(&cuLaunchKernel) original, bool per_thread, LAUNCH_SHAPE, void **extra)
{
    struct launch_request request = REQUEST(extra, NULL);
    cuda_result result;
    return is_taken(&request, per_thread, &result) ? result : original(request.function, SHAPE, extra);
}

cuda_result cuLaunchKernel(LAUNCH_SHAPE, void **extra)
{
    return launch(ORIGINAL(cuLaunchKernel), false, function, SHAPE, extra);
}

cuda_result cuLaunchKernel_ptsz(LAUNCH_SHAPE, void **extra)
{
    return launch(ORIGINAL(cuLaunchKernel_ptsz), true, function, SHAPE, extra);
}

static cuda_result launch_together(__typeof__(&cuLaunchCooperativeKernel) original, bool per_thread, LAUNCH_SHAPE)
{
    struct launch_request request = REQUEST(NULL, "its launch is cooperative");
    cuda_result result;
    return is_taken(&request, per_thread, &result) ? result : original(request.function, SHAPE);
}

cuda_result cuLaunchCooperativeKernel(LAUNCH_SHAPE)
{
    return launch_together(ORIGINAL(cuLaunchCooperativeKernel), false, function, SHAPE);
}

cuda_result cuLaunchCooperativeKernel_ptsz(LAUNCH_SHAPE)
{
    return launch_together(ORIGINAL(cuLaunchCooperativeKernel_ptsz), true, function, SHAPE);
}

static cuda_result launch_configured(__typeof__(&cuLaunchKernelEx) original, bool per_thread, LAUNCH_CONFIG)
{
    if (!config)
        return original(config, function, arguments, extra);
    const unsigned *grid = config->grid, *block = config->block;
    struct launch_request request = {function,
                                     {grid[0], grid[1], grid[2]},
                                     {block[0], block[1], block[2]},
                                     config->shared_bytes,
                                     config->stream,
                                     arguments,
                                     extra,
                                     config->attribute_count ? "its launch has attributes" : NULL,
                                     false};
    cuda_result result;
    return is_taken(&request, per_thread, &result) ? result : original(config, request.function, arguments, extra);
}

cuda_result cuLaunchKernelEx(LAUNCH_CONFIG)
{
    return launch_configured(ORIGINAL(cuLaunchKernelEx), false, config, function, arguments, extra);
}

cuda_result cuLaunchKernelEx_ptsz(LAUNCH_CONFIG)
{
    return launch_configured(ORIGINAL(cuLaunchKernelEx_ptsz), true, config, function, arguments, extra);
}

/* Gives the node to pass on, which may be `copy`. */
static const struct cuda_kernel_node *with_code(const struct cuda_kernel_node *node, struct cuda_kernel_node *copy)
{
    if (!node || interpret_is_idle())
        return node;
    cuda_function given = node->function ? node->function : node->kernel;
    struct launch_request request = {.function = given,
                                     .shared_bytes = node->shared_bytes,
                                     .needs_code = "it is a node of a graph",
                                     .is_recorded = true};
    cuda_result result;
    if (is_taken(&request, false, &result) || request.function == given)
        return node;
    *copy = *node;
    copy->function = request.function;
    copy->kernel = NULL;
    return copy;
}

cuda_result cuGraphAddKernelNode_v2(void **node, void *graph, void *const *before, size_t count,
                                    const struct cuda_kernel_node *kernel)
{
    return ORIGINAL(cuGraphAddKernelNode_v2)(node, graph, before, count,
                                             with_code(kernel, &(struct cuda_kernel_node){0}));
}

cuda_result cuGraphKernelNodeSetParams_v2(void *node, const struct cuda_kernel_node *kernel)
{
    return ORIGINAL(cuGraphKernelNodeSetParams_v2)(node, with_code(kernel, &(struct cuda_kernel_node){0}));
}

cuda_result cuGraphExecKernelNodeSetParams_v2(void *graph, void *node, const struct cuda_kernel_node *kernel)
{
    return ORIGINAL(cuGraphExecKernelNodeSetParams_v2)(graph, node, with_code(kernel, &(struct cuda_kernel_node){0}));
}
