/* Usage: main [ENGINE]
 * Valid as C and as C++. Prints 6 times 7, by a kernel, and where the library has found its helper. */
#include <ptxlab/ptxlab.h>

#include <stdio.h>
#include <string.h>

static const char source[] = ".version 8.0\n.target sm_75\n.address_size 64\n"
                             ".entry k(.param .u64 out) { .reg .u64 %a; .reg .u32 %v;\n"
                             "ld.param.u64 %a, [out]; mov.u32 %v, %ntid.x; mul.lo.u32 %v, %v, 7; st.u32 [%a], %v; }\n";

static ptxl_engine find_engine(const char *name)
{
    int engine = 0;
    while (ptxl_engine_name((ptxl_engine)engine) && strcmp(ptxl_engine_name((ptxl_engine)engine), name) != 0)
        engine++;
    return (ptxl_engine)engine;
}

int main(int argc, char **argv)
{
    static ptxl_launch_options launch;
    static ptxl_description description;
    ptxl_context *context = NULL;
    ptxl_module *module;
    ptxl_error *error;
    uint64_t buffer;
    uint32_t answer;
    void *arguments[] = {&buffer};
    launch.size = sizeof launch;
    launch.block[0] = 6;
    launch.engine = find_engine(argc > 1 ? argv[1] : "auto");
    description.size = sizeof description;
    if (ptxl_context_create(NULL, &context, &error) ||
        ptxl_module_load(context, source, strlen(source), NULL, &module, &error) ||
        ptxl_memory_allocate(context, sizeof answer, &buffer, &error) ||
        ptxl_launch(ptxl_module_kernel(module, 0), &launch, arguments, NULL, &error) ||
        ptxl_memory_read(context, &answer, buffer, sizeof answer, NULL, &error)) {
        fprintf(stderr, "%s\n", ptxl_error_text(error));
        return 1;
    }
    ptxl_context_describe(context, &description);
    printf("%u %s\n", (unsigned)answer, description.helper_path ? description.helper_path : "no helper");
    ptxl_module_free(module);
    ptxl_context_free(context);
    return 0;
}
