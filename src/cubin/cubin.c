#include "cubin/cubin.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

bool cubin_is_one(const void *bytes, size_t size)
{
    Elf64_Half machine;
    if (size < offsetof(Elf64_Ehdr, e_machine) + sizeof machine || memcmp(bytes, ELFMAG, SELFMAG) != 0)
        return false;
    memcpy(&machine, (const char *)bytes + offsetof(Elf64_Ehdr, e_machine), sizeof machine);
    return machine == EM_CUDA;
}

const struct cubin_attribute *cubin_find_attribute(const cubin_attributes *attributes, uint8_t id)
{
    for (uint32_t i = 0; i < attributes->count; i++)
        if (attributes->items[i].id == id)
            return &attributes->items[i];
    return NULL;
}

struct cubin_function *cubin_find_function(const struct cubin *cubin, const char *name)
{
    for (uint32_t i = 0; i < cubin->functions.count; i++)
        if (strcmp(cubin->functions.items[i].name, name) == 0)
            return &cubin->functions.items[i];
    return NULL;
}

void cubin_release_function(struct cubin_function *function)
{
    free(function->code.relocations.items);
    free(function->table.relocations.items);
    free(function->parameters.items);
    free(function->subroutines.items);
    free(function->marks.items);
    free(function->lines.items);
    free(function->links.items);
    free(function->attributes.items);
}

void cubin_release(struct cubin *cubin)
{
    for (uint32_t i = 0; i < cubin->functions.count; i++)
        cubin_release_function(&cubin->functions.items[i]);
    for (uint32_t i = 0; i < cubin->variables.count; i++)
        free(cubin->variables.items[i].data.relocations.items);
    for (uint32_t i = 0; i < cubin->blocks.count; i++)
        free(cubin->blocks.items[i]);
    free(cubin->blocks.items);
    free(cubin->functions.items);
    free(cubin->variables.items);
    free(cubin->addresses.relocations.items);
    free(cubin->files.items);
    free(cubin->compatibility.items);
    arena_release(&cubin->arena);
    *cubin = (struct cubin){0};
}
