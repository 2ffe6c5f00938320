#include "cli/commands.h"
#include "cli/session.h"

#include <stdio.h>

enum { LEAST_INTERP_SM = 75, QUICK_SM = 90 };

static const char get_toolkit[] =
    "set CUDA_HOME to a CUDA toolkit, or run 'make' in ptxlab's source folder to fetch one";

static void print_label(const char *name, bool found)
{
    printf("%-8s %-8s ", name, found ? "found" : "missing");
}

static void print_remedy(const char *remedy)
{
    printf("%18sto mend: %s\n", "", remedy);
}

static void print_version(uint32_t version)
{
    printf("CUDA %u.%u", version / 1000, version % 1000 / 10);
}

static double mebibytes(uint64_t bytes)
{
    return (double)bytes / (1 << 20);
}

static void print_gpu(const ptxl_description *found)
{
    print_label("GPU", found->gpu_name);
    if (!found->gpu_name) {
        puts(found->no_gpu_reason);
        print_remedy("on a machine with an NVIDIA GPU, install its driver and see that nvidia-smi lists the card");
        return;
    }
    printf("%s, sm_%u, %u multiprocessors, %.0f MiB\n", found->gpu_name, found->gpu_sm, found->gpu_multiprocessors,
           mebibytes(found->gpu_memory_bytes));
    print_label("driver", true);
    print_version(found->driver_version);
    putchar('\n');
}

static void print_tool(const char *name, const char *path, uint32_t version, const char *need)
{
    print_label(name, version);
    if (version) {
        print_version(version);
        printf(", %s\n", path);
        return;
    }
    if (path)
        printf("%s does not work; ", path);
    printf("needed for %s\n", need);
    print_remedy(get_toolkit);
}

static void print_helper(const ptxl_description *found)
{
    print_label("helper", found->helper_path);
    puts(found->helper_path ? found->helper_path : "needed for compiling in the background");
    if (!found->helper_path)
        print_remedy("build or install ptxlab again, or set PTXLAB_HELPER to the path of ptxlab-compile");
}

static void print_cache(const ptxl_description *found)
{
    print_label("cache", found->cache_writable);
    if (found->cache_writable) {
        printf("%s, %.1f of %.0f MiB used\n", found->cache_directory, mebibytes(found->cache_bytes),
               mebibytes(found->cache_limit_bytes));
        return;
    }
    printf("%s cannot be written, so every run compiles anew\n",
           found->cache_directory ? found->cache_directory : "a home folder");
    print_remedy("set PTXLAB_CACHE_DIR to a folder that you can write");
}

static void print_engines(const ptxl_description *found)
{
    printf("\nEngines:\n  cpu     ready\n");
    if (!found->gpu_name) {
        printf("  interp  needs a GPU\n  quick   needs a GPU to run, but compiles, and quick-cpu emulates its code\n  "
               "native  needs a GPU%s\n",
               found->ptxas_version ? " to run, but compiles" : "");
        return;
    }
    printf("  interp  %s\n", found->gpu_sm >= LEAST_INTERP_SM ? "ready" : "needs sm_75 or later");
    printf("  quick   %s\n", found->gpu_sm == QUICK_SM ? "ready" : "needs sm_90 to run, but compiles");
    printf("  native  ready, compiling with: %s\n", found->native_compiler);
}

enum exit_status command_doctor(const struct options *options)
{
    ptxl_context *context;
    enum exit_status status = session_open(options, PTXL_DEVICE_AUTO, &context);
    if (status)
        return status;
    ptxl_description found = {.size = sizeof found};
    ptxl_context_describe(context, &found);

    printf("ptxlab %s\n\n", ptxl_version());
    print_gpu(&found);
    print_tool("ptxas", found.ptxas_path, found.ptxas_version, "--ptxas-option, and for compiling with no GPU");
    print_tool("NVRTC", found.nvrtc_path, found.nvrtc_version, "loading .cu files quickly");
    print_tool("nvcc", found.nvcc_path, found.nvcc_version, ".cu files that hold host code");
    print_helper(&found);
    print_cache(&found);
    print_engines(&found);
    ptxl_context_free(context);
    return EXIT_DONE;
}
