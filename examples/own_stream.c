/* Launches PTX from memory inside a CUDA program, on the program's own pointers and stream.
 *
 *     nvcc own_stream.c $(pkg-config --cflags --libs ptxlab) && ./a.out */
#include <ptxlab/ptxlab.h>

#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COUNT = 256, EXIT_NO_GPU = 77 };

static const char ptx[] = ".version 7.0\n"
                          ".target sm_75\n"
                          ".address_size 64\n"
                          ".entry squares(.param .u64 out, .param .u32 offset) {\n"
                          "    .reg .u32 %i, %k;\n"
                          "    .reg .u64 %p;\n"
                          "    ld.param.u64 %p, [out];\n"
                          "    ld.param.u32 %k, [offset];\n"
                          "    mov.u32 %i, %tid.x;\n"
                          "    mad.wide.u32 %p, %i, 4, %p;\n"
                          "    mad.lo.u32 %k, %i, %i, %k;\n"
                          "    st.global.u32 [%p], %k;\n"
                          "}\n";

static void check_cuda(cudaError_t result)
{
    if (result != cudaSuccess) {
        fprintf(stderr, "%s\n", cudaGetErrorString(result));
        exit(result == cudaErrorNoDevice || result == cudaErrorInsufficientDriver ? EXIT_NO_GPU : EXIT_FAILURE);
    }
}

int main(void)
{
    void *squares;
    cudaStream_t stream;
    check_cuda(cudaMalloc(&squares, COUNT * sizeof(unsigned)));
    check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));

    /* ptxlab joins the CUDA context that is current. */
    ptxl_context *context;
    ptxl_module *module;
    ptxl_kernel *kernel;
    ptxl_error *error;
    unsigned offset = 7;
    void *arguments[] = {&squares, &offset};
    ptxl_launch_options options = {.size = sizeof options, .block = {COUNT}, .stream = stream};
    if (ptxl_context_create(NULL, &context, &error) ||
        ptxl_module_load(context, ptx, strlen(ptx), NULL, &module, &error) ||
        ptxl_module_find_kernel(module, "squares", &kernel, &error) ||
        ptxl_launch(kernel, &options, arguments, NULL, &error)) {
        fprintf(stderr, "%s\n", ptxl_error_text(error));
        return EXIT_FAILURE;
    }

    unsigned results[COUNT];
    check_cuda(cudaMemcpyAsync(results, squares, sizeof results, cudaMemcpyDeviceToHost, stream));
    check_cuda(cudaStreamSynchronize(stream));
    printf("255 * 255 + 7 = %u\n", results[255]);

    ptxl_module_free(module);
    ptxl_context_free(context);
    check_cuda(cudaStreamDestroy(stream));
    check_cuda(cudaFree(squares));
    return EXIT_SUCCESS;
}
