/* The cubins inside a fatbin, a program or a library. */
#include "cubin/elf.h"
#include "cubin/fatbin.h"
#include "runtime/cubin.h"
#include "runtime/error.h"
#include "runtime/sized.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

struct ptxl_binary {
    struct text name;
    fatbin_entries cubins;
};

static ptxl_status list_itself(const void *bytes, size_t size, fatbin_entries *cubins, struct diagnostic *diagnostic)
{
    struct cubin cubin;
    ptxl_status status = cubin_read(bytes, size, &cubin, diagnostic);
    if (!status && !ARRAY_PUSH(cubins, (struct fatbin_entry){FATBIN_CUBIN, cubin.sm, FATBIN_PLAIN, bytes, size, size}))
        status = fail_memory(diagnostic);
    cubin_release(&cubin);
    return status;
}

static ptxl_status list_cubins(const void *bytes, size_t size, fatbin_entries *cubins, struct diagnostic *diagnostic)
{
    static const uint8_t fatbin_magic[] = {0x50, 0xed, 0x55, 0xba};
    if (cubin_is_one(bytes, size))
        return list_itself(bytes, size, cubins, diagnostic);
    struct elf_section section = {.bytes = bytes, .size = size};
    if (size >= SELFMAG && memcmp(bytes, ELFMAG, SELFMAG) == 0) {
        struct elf elf;
        if (elf_open(bytes, size, &elf, diagnostic))
            return diagnostic->status;
        if (!elf_find_section(&elf, FATBIN_SECTION, &section))
            return fail(diagnostic, PTXL_ERROR_INPUT, "this ELF file has no linked GPU code in it");
    } else if (size < sizeof fatbin_magic || memcmp(bytes, fatbin_magic, sizeof fatbin_magic) != 0) {
        return fail(diagnostic, PTXL_ERROR_INPUT, "this is not a cubin, a fatbin, a program or a library");
    }
    ptxl_status status = fatbin_list(section.bytes, section.size, cubins, diagnostic);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < cubins->count; i++)
        if (cubins->items[i].kind == FATBIN_CUBIN)
            cubins->items[kept++] = cubins->items[i];
    cubins->count = kept;
    return status;
}

ptxl_status ptxl_binary_create(const void *bytes, size_t size, const ptxl_cubin_options *options, ptxl_binary **binary,
                               ptxl_error **error)
{
    if (!binary || (size && !bytes))
        return error_report_null(__func__, error);
    *binary = NULL;
    struct diagnostic diagnostic;
    ptxl_cubin_options chosen;
    if (options_copy(&chosen, sizeof chosen, options, &diagnostic))
        return error_report(&diagnostic, NULL, NULL, error);
    ptxl_binary *opened = calloc(1, sizeof *opened);
    if (opened)
        text_put(&opened->name, chosen.name ? chosen.name : "");
    if (!opened || opened->name.failed ? fail_memory(&diagnostic)
                                       : list_cubins(bytes, size, &opened->cubins, &diagnostic)) {
        ptxl_binary_free(opened);
        return error_report(&diagnostic, chosen.name, NULL, error);
    }
    *binary = opened;
    return PTXL_OK;
}

void ptxl_binary_free(ptxl_binary *binary)
{
    if (!binary)
        return;
    text_release(&binary->name);
    free(binary->cubins.items);
    free(binary);
}

size_t ptxl_binary_cubin_count(const ptxl_binary *binary)
{
    return binary->cubins.count;
}

uint32_t ptxl_binary_cubin_sm(const ptxl_binary *binary, size_t index)
{
    return index < binary->cubins.count ? binary->cubins.items[index].sm : 0;
}

ptxl_status ptxl_binary_read_cubin(const ptxl_binary *binary, size_t index, ptxl_cubin **cubin, ptxl_error **error)
{
    if (!binary || !cubin)
        return error_report_null(__func__, error);
    *cubin = NULL;
    struct diagnostic diagnostic;
    struct text file = {0};
    ptxl_status status = index < binary->cubins.count
                             ? fatbin_unpack(&binary->cubins.items[index], &file.bytes, &file.size, &diagnostic)
                             : fail(&diagnostic, PTXL_ERROR_ARGUMENT, "there is no cubin at index %zu", index);
    file.capacity = file.size;
    return status ? error_report(&diagnostic, binary->name.bytes, NULL, error)
                  : cubin_adopt(file, binary->name.bytes, cubin, error);
}
