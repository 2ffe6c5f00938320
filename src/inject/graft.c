#include "inject/graft.h"

#include "base/numbers.h"
#include "cubin/patch.h"
#include "inject/merge.h"
#include "inject/relocatable.h"
#include "sass/program.h"
#include "terminal/report.h"

#include <stdlib.h>

struct graft {
    struct cubin host;
    const struct cubin *donor;
    struct name_table renamed; /* The donor's symbols that have other names in the host, as indices of `names`. */
    ARRAY(const char *) names;
    int64_t *constant_shifts; /* By the donor's variables. */
    bool shifts_differ;
    int64_t constant_shift; /* Unless they differ. */
    int64_t address_shift;
    struct diagnostic *diagnostic;
};

static const char *host_name(const struct graft *graft, const char *name)
{
    uint32_t index;
    return name_table_find(&graft->renamed, name, strlen(name), &index) ? graft->names.items[index] : name;
}

static bool rename_symbol(struct graft *graft, const char *from, const char *to)
{
    return to && name_table_set(&graft->renamed, from, strlen(from), graft->names.count) &&
           ARRAY_PUSH(&graft->names, to);
}

/* Unlike any in the host, even after several grafts. */
static bool give_own_name(struct graft *graft, const char *name, const char *kernel)
{
    struct text own = {0};
    text_format(&own, "%s$own$%s", name, kernel);
    bool done = !own.failed && rename_symbol(graft, name, arena_copy(&graft->host.arena, own.bytes, own.size));
    text_release(&own);
    return done;
}

static const char *variable_name(const void *cubin, uint32_t index)
{
    return ((const struct cubin *)cubin)->variables.items[index].name;
}

static bool hold_the_same(const struct cubin_data *a, const struct cubin_data *b)
{
    for (uint64_t i = 0; a->size == b->size && (a->bytes || b->bytes) && i < a->size; i++)
        if ((a->bytes ? a->bytes[i] : 0) != (b->bytes ? b->bytes[i] : 0))
            return false;
    return a->size == b->size;
}

/* An edit of it would otherwise be without effect, and without a word. Zeros may just mean that none was given. */
static void warn_of_initial_value(const struct cubin_variable *ours, const struct cubin_variable *theirs)
{
    if (!hold_the_same(&ours->data, &theirs->data) &&
        !hold_the_same(&ours->data, &(struct cubin_data){.size = ours->data.size}))
        report("warning: %s is the program's variable, and keeps the program's initial value", ours->name);
}

/* Sets *theirs to the host's variable that this one stands for, or to NULL if it is to be copied. */
static ptxl_status match_variable(struct graft *graft, const struct cubin_variable *ours, const char *kernel,
                                  const struct cubin_variable **theirs)
{
    struct name_list list = {"variable", graft->host.variables.count, variable_name, &graft->host};
    bool is_extern = ours->space == CUBIN_EXTERN_DATA;
    uint32_t index;
    *theirs = NULL;
    if (name_find(&list, ours->name, &index, graft->diagnostic))
        return is_extern ? graft->diagnostic->status : PTXL_OK;
    const struct cubin_variable *found = &graft->host.variables.items[index];
    if (is_compilers_variable(ours->name) && (found->space != ours->space || !hold_the_same(&found->data, &ours->data)))
        return give_own_name(graft, ours->name, kernel) ? PTXL_OK : fail_memory(graft->diagnostic);
    bool in_place = found->space == ours->space || (is_extern && found->space == CUBIN_SPACE_GLOBAL);
    if (!in_place || (found->data.size != ours->data.size && !(is_extern && !ours->data.size)))
        return fail(graft->diagnostic, PTXL_ERROR_INPUT,
                    "the program's %s is a .%s variable of %llu bytes, and this is not", ours->name,
                    found->space == CUBIN_SPACE_CONST ? "const" : "global", (unsigned long long)found->data.size);
    warn_of_initial_value(ours, found);
    *theirs = found;
    return rename_symbol(graft, ours->name, found->name) ? PTXL_OK : fail_memory(graft->diagnostic);
}

/* Gives the data relocations of its own, which name the host's symbols. */
static bool adopt_data(const struct graft *graft, struct cubin_data *data)
{
    struct cubin_data original = *data;
    memset(&data->relocations, 0, sizeof data->relocations);
    for (uint32_t i = 0; i < original.relocations.count; i++) {
        struct cubin_relocation relocation = original.relocations.items[i];
        relocation.symbol = host_name(graft, relocation.symbol);
        if (!ARRAY_PUSH(&data->relocations, relocation))
            return false;
    }
    return true;
}

static uint64_t end_of_constants(const struct cubin *cubin)
{
    uint64_t end = 0;
    for (uint32_t i = 0; i < cubin->variables.count; i++)
        if (cubin->variables.items[i].space == CUBIN_SPACE_CONST)
            end = MAX(end, cubin->variables.items[i].offset + cubin->variables.items[i].data.size);
    return end;
}

static ptxl_status copy_variable(struct graft *graft, uint32_t index)
{
    struct cubin_variable copy = graft->donor->variables.items[index];
    copy.name = host_name(graft, copy.name);
    if (copy.space == CUBIN_SPACE_CONST) {
        int64_t end = (int64_t)end_of_constants(&graft->host), in_step = copy.offset + graft->constant_shift;
        copy.offset = (uint32_t)align_up(MAX(end, in_step), MAX(copy.alignment, 1));
        graft->constant_shifts[index] = (int64_t)copy.offset - graft->donor->variables.items[index].offset;
        if (copy.offset + copy.data.size > CUBIN_BANK_BYTES)
            return fail(graft->diagnostic, PTXL_ERROR_LIMIT, "the program's constants leave no room for %s", copy.name);
    }
    if (!ARRAY_RESERVE(&graft->host.variables, 1))
        return fail_memory(graft->diagnostic);
    graft->host.variables.items[graft->host.variables.count] = copy;
    return adopt_data(graft, &graft->host.variables.items[graft->host.variables.count++].data)
               ? PTXL_OK
               : fail_memory(graft->diagnostic);
}

/* Constants that are copied keep their distances from the others where there is room. */
static ptxl_status join_variables(struct graft *graft, const char *kernel, bool *shared)
{
    enum { WIDEST_LOAD = 16 };
    const struct cubin_variable *ours = graft->donor->variables.items, *theirs;
    graft->constant_shift = (int64_t)align_up(end_of_constants(&graft->host), WIDEST_LOAD);
    for (uint32_t i = 0; i < graft->donor->variables.count; i++) {
        if (match_variable(graft, &ours[i], kernel, &theirs))
            return graft->diagnostic->status;
        shared[i] = theirs;
        if (theirs && ours[i].space == CUBIN_SPACE_CONST)
            graft->constant_shift = graft->constant_shifts[i] = (int64_t)theirs->offset - ours[i].offset;
    }
    for (uint32_t i = 0; i < graft->donor->variables.count; i++) {
        if (!shared[i] && copy_variable(graft, i))
            return graft->diagnostic->status;
        graft->shifts_differ |=
            ours[i].space == CUBIN_SPACE_CONST && graft->constant_shifts[i] != graft->constant_shift;
    }
    return PTXL_OK;
}

static bool has_our_addresses(const struct graft *graft)
{
    const struct cubin_data *ours = &graft->donor->addresses, *theirs = &graft->host.addresses;
    bool same = hold_the_same(ours, theirs) && ours->relocations.count == theirs->relocations.count;
    for (uint32_t i = 0; same && i < ours->relocations.count; i++) {
        const struct cubin_relocation *a = &ours->relocations.items[i], *b = &theirs->relocations.items[i];
        same = a->offset == b->offset && a->type == b->type && a->addend == b->addend &&
               strcmp(host_name(graft, a->symbol), b->symbol) == 0;
    }
    return same;
}

static ptxl_status join_addresses(struct graft *graft)
{
    const struct cubin_data *ours = &graft->donor->addresses;
    struct cubin_data *theirs = &graft->host.addresses;
    if (!ours->size || has_our_addresses(graft))
        return PTXL_OK;
    uint64_t shift = align_up(theirs->size, SLOT_BYTES);
    uint8_t *bytes = ARENA_NEW(&graft->host.arena, uint8_t, shift + ours->size);
    if (!bytes || !ARRAY_RESERVE(&theirs->relocations, ours->relocations.count))
        return fail_memory(graft->diagnostic);
    if (theirs->bytes)
        memcpy(bytes, theirs->bytes, theirs->size);
    if (ours->bytes)
        memcpy(bytes + shift, ours->bytes, ours->size);
    for (uint32_t i = 0; i < ours->relocations.count; i++) {
        struct cubin_relocation entry = ours->relocations.items[i];
        theirs->relocations.items[theirs->relocations.count++] = (struct cubin_relocation){
            entry.offset + (uint32_t)shift, entry.type, host_name(graft, entry.symbol), entry.addend};
    }
    theirs->bytes = bytes;
    theirs->size = shift + ours->size;
    graft->address_shift = (int64_t)shift;
    return PTXL_OK;
}

/* False if it cannot be told which variable the operand means. */
static bool shift_operand(const struct graft *graft, struct sass_operand *operand)
{
    bool moves = graft->shifts_differ || graft->constant_shift;
    if (operand->bank == 0)
        return operand->value != GENERIC_CONSTANTS || !moves;
    if (operand->bank == ADDRESS_BANK)
        operand->value += graft->address_shift;
    if (operand->bank != CONSTANT_BANK)
        return true;
    if (!graft->shifts_differ) {
        operand->value += graft->constant_shift;
        return true;
    }
    for (uint32_t i = 0; i < graft->donor->variables.count; i++) {
        const struct cubin_variable *variable = &graft->donor->variables.items[i];
        if (variable->space == CUBIN_SPACE_CONST &&
            (uint64_t)(uint16_t)operand->value - variable->offset < variable->data.size) {
            operand->value += graft->constant_shifts[i];
            return operand->number == SASS_RZ && !(operand->flags & SASS_ADDS_UNIFORM);
        }
    }
    return false;
}

static ptxl_status shift_code(struct graft *graft, struct cubin_function *function)
{
    if (!end_of_constants(graft->donor))
        graft->constant_shift = 0;
    if (!graft->shifts_differ && !graft->constant_shift && !graft->address_shift)
        return PTXL_OK;
    const struct sass_architecture *architecture = sass_architecture_of(graft->donor, graft->diagnostic);
    struct sass_word *words = arena_copy(&graft->host.arena, function->code.bytes, function->code.size);
    if (!architecture || !words)
        return fail_memory(graft->diagnostic);
    function->code.bytes = (const uint8_t *)words;
    for (uint64_t i = 0; i < function->code.size / sizeof *words; i++) {
        struct sass_instruction instruction;
        bool known = sass_decode(architecture, words[i], i * sizeof *words, &instruction);
        for (unsigned j = 0; known && j < instruction.operand_count; j++)
            known = instruction.operands[j].kind != SASS_CONSTANT || shift_operand(graft, &instruction.operands[j]);
        if (!known || sass_encode(&instruction, i * sizeof *words, &words[i], graft->diagnostic))
            return fail(graft->diagnostic, PTXL_ERROR_INPUT,
                        "the variables lie elsewhere in the program, and the instruction at 0x%llx cannot be made to "
                        "follow them; start from the program's own .sass, which declares them in their places",
                        (unsigned long long)(i * sizeof *words));
    }
    return PTXL_OK;
}

#define COPY_ARRAY(to, from)             \
    (ARRAY_RESERVE(to, (from)->count) && \
     ((to)->count = (from)->count,       \
      !(from)->count || memcpy((to)->items, (from)->items, (from)->count * sizeof *(from)->items)))

static ptxl_status copy_function(struct graft *graft, const struct cubin_function *from, enum cubin_binding binding)
{
    if (!ARRAY_PUSH(&graft->host.functions,
                    (struct cubin_function){
                        host_name(graft, from->name), binding, from->is_kernel, .registers = from->registers,
                        .barriers = from->barriers, .frame_bytes = from->frame_bytes, .stack_bytes = from->stack_bytes,
                        .shared_bytes = from->shared_bytes, .shared_alignment = from->shared_alignment}))
        return fail_memory(graft->diagnostic);
    struct cubin_function *to = &graft->host.functions.items[graft->host.functions.count - 1];
    if (!(to->code = from->code, adopt_data(graft, &to->code)) ||
        !(to->table = from->table, adopt_data(graft, &to->table)) || !COPY_ARRAY(&to->parameters, &from->parameters) ||
        !COPY_ARRAY(&to->subroutines, &from->subroutines) || !COPY_ARRAY(&to->marks, &from->marks) ||
        !COPY_ARRAY(&to->links, &from->links) || !COPY_ARRAY(&to->attributes, &from->attributes))
        return fail_memory(graft->diagnostic);
    for (uint32_t i = 0; i < to->subroutines.count; i++)
        to->subroutines.items[i].name = host_name(graft, to->subroutines.items[i].name);
    for (uint32_t i = 0; i < to->links.count; i++)
        to->links.items[i].target = host_name(graft, to->links.items[i].target);
    return shift_code(graft, to);
}

static bool is_copied(const struct graft *graft, uint32_t function, uint32_t entry, bool with_callees)
{
    return function == entry || (with_callees && !graft->donor->functions.items[function].is_kernel);
}

/* Device functions with code of their own are shared only if the host has every one of them as it is. */
static bool needs_callees(const struct graft *graft)
{
    for (uint32_t i = 0; i < graft->donor->functions.count; i++) {
        const struct cubin_function *ours = &graft->donor->functions.items[i];
        const struct cubin_function *theirs = cubin_find_function(&graft->host, ours->name);
        if (!ours->is_kernel && (!theirs || !hold_the_same(&ours->code, &theirs->code)))
            return true;
    }
    return false;
}

static bool name_functions(struct graft *graft, const char *kernel, uint32_t entry, bool with_callees)
{
    for (uint32_t i = 0; i < graft->donor->functions.count; i++) {
        const struct cubin_function *function = &graft->donor->functions.items[i];
        if (!is_copied(graft, i, entry, with_callees))
            continue;
        if (!(i == entry ? rename_symbol(graft, function->name, kernel) : give_own_name(graft, function->name, kernel)))
            return false;
        for (uint32_t j = 0; j < function->subroutines.count; j++)
            if (!give_own_name(graft, function->subroutines.items[j].name, kernel))
                return false;
    }
    return true;
}

static void remove_function(struct cubin *cubin, struct cubin_function *function)
{
    cubin_release_function(function);
    *function = cubin->functions.items[--cubin->functions.count];
}

static ptxl_status join(struct graft *graft, const char *kernel, uint32_t entry, bool *shared)
{
    struct cubin_function *old = cubin_find_function(&graft->host, kernel);
    if (!old)
        return fail(graft->diagnostic, PTXL_ERROR_NOT_FOUND, "the program's cubin has no kernel %s", kernel);
    if (graft->host.unsupported || graft->donor->unsupported)
        return fail(graft->diagnostic, PTXL_ERROR_DECLINED, "a kernel cannot be moved %s a cubin with %s",
                    graft->host.unsupported ? "into" : "out of",
                    graft->host.unsupported ? graft->host.unsupported : graft->donor->unsupported);
    enum cubin_binding binding = old->binding;
    bool with_callees = needs_callees(graft);
    remove_function(&graft->host, old);
    if (!name_functions(graft, kernel, entry, with_callees))
        return fail_memory(graft->diagnostic);
    if (join_variables(graft, kernel, shared) || join_addresses(graft))
        return graft->diagnostic->status;
    for (uint32_t i = 0; i < graft->donor->functions.count; i++)
        if (is_copied(graft, i, entry, with_callees) &&
            copy_function(graft, &graft->donor->functions.items[i], i == entry ? binding : CUBIN_LOCAL))
            return graft->diagnostic->status;
    for (uint32_t i = 0; i < graft->donor->compatibility.count; i++) {
        struct cubin_attribute need = graft->donor->compatibility.items[i];
        if (!cubin_find_attribute(&graft->host.compatibility, need.id) && !ARRAY_PUSH(&graft->host.compatibility, need))
            return fail_memory(graft->diagnostic);
    }
    graft->host.accelerated |= graft->donor->accelerated;
    return PTXL_OK;
}

static ptxl_status fail_elsewhere(uint32_t sm, struct diagnostic *diagnostic)
{
    return fail(diagnostic, PTXL_ERROR_INPUT,
                "only sm_90's kernels can be moved between cubins. On sm_%u, machine code replaces only a linked "
                "module that has one kernel and no variables, and its entry needs that kernel's mangled name",
                sm);
}

ptxl_status graft_kernel(struct text *file, const char *kernel, const struct cubin *donor, uint32_t entry,
                         struct diagnostic *diagnostic)
{
    if (donor->sm != SASS_PROGRAM_SM)
        return fail_elsewhere(donor->sm, diagnostic);
    if (patch_is_relocatable(file))
        return relocatable_graft(file, kernel, donor, entry, diagnostic);
    struct graft graft = {.donor = donor,
                          .diagnostic = diagnostic,
                          .constant_shifts = calloc(donor->variables.count + 1U, sizeof *graft.constant_shifts)};
    bool *shared = calloc(donor->variables.count + 1U, sizeof *shared);
    struct text result = {0};
    ptxl_status status = shared && graft.constant_shifts ? cubin_read(file->bytes, file->size, &graft.host, diagnostic)
                                                         : fail_memory(diagnostic);
    if (!status && graft.host.sm != SASS_PROGRAM_SM)
        status = fail_elsewhere(graft.host.sm, diagnostic);
    if (!status && !(status = join(&graft, kernel, entry, shared)))
        status = cubin_write(&graft.host, &result, diagnostic);
    cubin_release(&graft.host);
    name_table_release(&graft.renamed);
    free(graft.names.items);
    free(graft.constant_shifts);
    free(shared);
    text_release(status ? &result : file);
    if (!status)
        *file = result;
    return status;
}

bool cubin_is_one_kernel(const struct cubin *cubin)
{
    FOR_EACH_ITEM (at, &cubin->variables)
        if (at->space != CUBIN_EXTERN_FUNCTION && !is_compilers_variable(at->name))
            return false;
    return cubin->functions.count == 1;
}

ptxl_status graft_or_exchange(struct text *file, const char *kernel, const ptxl_cubin *donor, uint32_t entry,
                              struct diagnostic *diagnostic)
{
    struct cubin host;
    bool exchanges = !cubin_read(file->bytes, file->size, &host, diagnostic) && cubin_is_one_kernel(&host) &&
                     strcmp(donor->contents.functions.items[entry].name, kernel) == 0;
    cubin_release(&host);
    if (!exchanges)
        return graft_kernel(file, kernel, &donor->contents, entry, diagnostic);
    file->size = 0;
    text_append(file, donor->file.bytes, donor->file.size);
    return file->failed ? fail_memory(diagnostic) : PTXL_OK;
}
