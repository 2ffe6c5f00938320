#include "debug/program.h"

#include "base/suggest.h"
#include "runtime/names.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

bool debug_program_start(struct debug_program *program, const struct text *source)
{
    program->source = source;
    program->line_count = 1;
    for (const char *at = source->bytes; (at = strchr(at, '\n')); at++)
        program->line_count++;
    program->origins = ARENA_NEW(&program->arena, struct debug_origin, program->line_count + 1);
    return program->origins;
}

bool debug_program_demangle(struct debug_program *program)
{
    for (uint32_t i = 0; i < program->functions.count; i++) {
        struct debug_function *function = &program->functions.items[i];
        char *demangled = function->reached ? name_demangle(function->name) : NULL;
        function->title = demangled ? arena_copy(&program->arena, demangled, strlen(demangled)) : function->name;
        free(demangled);
        if (!function->title)
            return false;
    }
    return true;
}

void debug_program_release(struct debug_program *program)
{
    if (program->details)
        program->language->release(program);
    for (uint32_t i = 0; i < program->functions.count; i++) {
        free(program->functions.items[i].instructions.items);
        free(program->functions.items[i].labels.items);
    }
    free(program->functions.items);
    arena_release(&program->arena);
}

enum ir_type debug_shown_type(enum ir_type type)
{
    switch (type) {
    case IR_B8: return IR_U8;
    case IR_B16:
    case IR_E4M3X2:
    case IR_E5M2X2: return IR_U16;
    case IR_B32: return IR_U32;
    case IR_B64:
    case IR_B128: return IR_U64;
    default: return type;
    }
}

struct debug_symbol debug_parameter_symbol(const struct ir_variable *parameter, uint64_t start)
{
    enum ir_type type = debug_shown_type(parameter->type);
    return (struct debug_symbol){parameter->size * 8 == ir_types[type].bits ? DEBUG_PARAMETER : DEBUG_VARIABLE, type,
                                 IR_SPACE_PARAM, .index = (uint32_t)parameter->offset,
                                 .address = start + parameter->offset};
}

static bool ends_path(const char *path, const char *name, size_t length)
{
    size_t whole = strlen(path);
    return whole >= length && memcmp(path + whole - length, name, length) == 0 &&
           (whole == length || path[whole - length - 1] == '/');
}

/* The instruction's line in the source or, given a `file` of that length, in that; 0 if it has none there. */
static uint32_t line_in(const struct debug_program *program, struct stepper_site site, const char *file, size_t length)
{
    uint32_t line = debug_instruction_at(program, site)->line;
    const struct debug_origin *origin = &program->origins[line];
    if (!file)
        return line;
    return origin->file && ends_path(origin->file, file, length) ? origin->line : 0;
}

/* As in gdb, a line with no code stands for the next that has some. */
static ptxl_status find_line(const struct debug_program *program, const char *file, size_t length, const char *digits,
                             struct stepper_site *site, struct diagnostic *diagnostic)
{
    char *end;
    unsigned long long wanted = strtoull(digits, &end, 10);
    if (*end || !wanted || !isdigit((unsigned char)*digits))
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "'%s' is not a line number", digits);
    uint64_t best = UINT64_MAX;
    for (uint32_t function = 0; function < program->functions.count; function++) {
        const struct debug_function *candidate = &program->functions.items[function];
        for (struct stepper_site at = {function, 0}; at.instruction < candidate->written; at.instruction++) {
            uint64_t line = line_in(program, at, file, length), rank = 2 * line + !candidate->reached;
            if (line >= wanted && rank < best) {
                best = rank;
                *site = at;
            }
        }
    }
    if (best == UINT64_MAX)
        return fail(diagnostic, PTXL_ERROR_NOT_FOUND, "there is no code on line %s%s%.*s or after it", digits,
                    file ? " of " : "", (int)length, file ? file : "");
    return PTXL_OK;
}

static bool find_label(const struct debug_program *program, const char *name, uint32_t function,
                       struct stepper_site *site, struct suggestion *nearest)
{
    const struct debug_function *owner = &program->functions.items[function];
    *site = (struct stepper_site){function, 0};
    if (owner->instructions.count && (owner->reached ? name_means(name, owner->name) : strcmp(owner->name, name) == 0))
        return true;
    suggestion_offer(nearest, owner->name, strlen(owner->name));
    for (uint32_t i = 0; i < owner->labels.count && owner->reached; i++) {
        site->instruction = owner->labels.items[i].instruction;
        if (strcmp(owner->labels.items[i].name, name) == 0)
            return true;
        suggestion_offer(nearest, owner->labels.items[i].name, strlen(owner->labels.items[i].name));
    }
    return false;
}

static ptxl_status find_name(const struct debug_program *program, const char *name, uint32_t first,
                             struct stepper_site *site, struct diagnostic *diagnostic)
{
    struct suggestion nearest = suggestion_for(name, strlen(name));
    for (uint32_t i = 0; i < program->functions.count; i++)
        if (find_label(program, name, (first + i) % program->functions.count, site, &nearest))
            return PTXL_OK;
    return fail(diagnostic, PTXL_ERROR_NOT_FOUND, "there is no label or function '%s'%s", name,
                suggestion_phrase(&nearest));
}

static bool is_same_origin(const struct debug_origin *a, const struct debug_origin *b)
{
    return a->line == b->line && a->file && strcmp(a->file, b->file) == 0;
}

/* A copy begins where the code returns to the line from another. Scheduled code does that all the time, so there a
 * branch or a barrier must lie between them too. */
static bool add_copies(const struct debug_program *program, uint32_t index, const struct debug_origin *wanted,
                       site_list *sites)
{
    const struct debug_function *function = &program->functions.items[index];
    bool has_left = true, has_turned = true;
    for (uint32_t i = 0; function->reached && i < function->written; i++) {
        const struct debug_instruction *instruction = &function->instructions.items[i];
        if (!is_same_origin(&program->origins[instruction->line], wanted)) {
            has_left = true;
        } else if (has_left && (has_turned || !program->is_scheduled)) {
            if (!ARRAY_PUSH(sites, ((struct stepper_site){index, i})))
                return false;
            has_left = has_turned = false;
        }
        has_turned |= instruction->traits & (DEBUG_BRANCHES | DEBUG_BARRIER);
    }
    return true;
}

ptxl_status debug_find_place(const struct debug_program *program, const char *place, uint32_t function,
                             site_list *sites, struct diagnostic *diagnostic)
{
    const char *colon = strrchr(place, ':');
    bool names_file = colon && (colon == place || colon[-1] != ':');
    struct stepper_site site = {0};
    if (names_file ? find_line(program, place, (size_t)(colon - place), colon + 1, &site, diagnostic)
        : isdigit((unsigned char)*place) ? find_line(program, NULL, 0, place, &site, diagnostic)
                                         : find_name(program, place, function, &site, diagnostic))
        return diagnostic->status;
    if (!program->functions.items[site.function].reached)
        return fail(diagnostic, PTXL_ERROR_NOT_FOUND, "that is in %s, which this launch cannot reach",
                    program->functions.items[site.function].name);
    bool fits = names_file || ARRAY_PUSH(sites, site);
    for (uint32_t i = 0; names_file && fits && i < program->functions.count; i++)
        fits = add_copies(program, i, &program->origins[debug_instruction_at(program, site)->line], sites);
    return fits ? PTXL_OK : fail_memory(diagnostic);
}
