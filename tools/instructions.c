/* Rewrites the generated end of docs/instructions.md from the op table, or with --check says whether it is current. */
#include "base/file.h"
#include "cpu/cpu.h"
#include "data/output.h"
#include "interp/interp.h"
#include "ir/opcode_forms.h"
#include "quick/quick.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MARKER "<!-- The rest is generated: build/ptxlab-instructions docs/instructions.md -->\n"

struct tally {
    unsigned variants, on_cpu, on_interp, on_quick;
    uint32_t types;
    struct text *declined; /* A row for each variant that an engine lacks. */
};

static const char *yes_or_no(bool taken)
{
    return taken ? "yes" : "no";
}

static void count_variant(void *user, const struct ir_opcode *opcode)
{
    struct tally *tally = user;
    bool on_cpu = cpu_takes(opcode), on_interp = interp_takes(opcode), on_quick = quick_takes(opcode);
    tally->variants++;
    tally->on_cpu += on_cpu;
    tally->on_interp += on_interp;
    tally->on_quick += on_quick;
    tally->types |= 1U << opcode->type | 1U << opcode->source_type;
    if (!on_cpu || !on_quick || (!on_interp && !(opcode->properties & IR_NOT_INTERPRETED)))
        text_format(tally->declined, "| `%s` | %s | %s | %s |\n", opcode->spelling, yes_or_no(on_cpu),
                    yes_or_no(on_interp), yes_or_no(on_quick));
}

static void write_types(struct text *page, uint32_t types, const char *before, const char *between)
{
    for (int type = IR_NONE + 1; type < IR_TYPE_COUNT; type++) {
        if (types >> type & 1) {
            text_format(page, "%s%s", before, ir_types[type].name);
            before = between;
        }
    }
}

static void write_share(struct text *page, unsigned taken, unsigned variants)
{
    if (taken == variants || taken == 0)
        text_put(page, taken ? " all |" : " none |");
    else
        text_format(page, " %u |", taken);
}

static void write_modelled(struct text *page)
{
    struct text declined = {0};
    text_put(page, "\n## Instructions and their engines\n\n| Instruction | What it does | Types | Variants | cpu | "
                   "interp | quick |\n"
                   "|---|---|---|--:|---|---|---|\n");
    for (int op = 0; op < IR_OP_COUNT; op++) {
        struct tally tally = {.declined = &declined};
        ir_opcode_enumerate((enum ir_op)op, count_variant, &tally);
        if (!tally.variants)
            continue;
        text_format(page, "| `%s` | %s |", ir_ops[op].name, ir_ops[op].help);
        write_types(page, tally.types, " ", " ");
        text_format(page, " | %u |", tally.variants);
        write_share(page, tally.on_cpu, tally.variants);
        write_share(page, tally.on_interp, tally.variants);
        write_share(page, tally.on_quick, tally.variants);
        text_put(page, "\n");
    }
    if (declined.size)
        text_format(
            page,
            "\nThe variants that an engine declines:\n\n| Variant | cpu | interp | quick |\n|---|---|---|---|\n%s",
            declined.bytes);
    page->failed |= declined.failed;
    text_release(&declined);
}

static void write_native_form(struct text *page, enum ir_op op, const struct form *form)
{
    if (form->kind == FORM_NATIVE_WORDS) {
        struct slot slot;
        const char *before = "with";
        text_format(page, "- `%s` ", ir_ops[op].name);
        for (const char *cursor = form->pattern; slot_read(&cursor, &slot);
             before = *cursor && strchr(cursor + 1, '.') ? "," : " or")
            text_format(page, "%s `.%.*s`", before, slot.words[0].length, slot.words[0].text);
        text_put(page, "\n");
        return;
    }
    text_format(page, "- `%s", ir_ops[op].name);
    for (const char *c = form->pattern; *c; c++)
        text_append(page, c, *c != ' ');
    for (unsigned i = 0; i < FORM_MAX_TYPES && form->types[i]; i++) {
        bool several = __builtin_popcount(form->types[i]) > 1;
        write_types(page, form->types[i], several ? "(." : ".", "|.");
        text_put(page, several ? ")" : "");
    }
    text_put(page, "`\n");
}

static void write_native(struct text *page)
{
    text_put(page, "\n## Variants on native alone\n\n`(.a|.b)` is a choice, and `{.a|.b}` an optional one.\n\n"
                   "- `ld` and `st` of more than 16 bytes\n- `min` and `max` with three sources\n");
    for (int op = 0; op < IR_OP_COUNT; op++)
        for (const struct form *form = forms_begin(op); form < forms_end(op); form++)
            if (form->kind != FORM_MODELLED)
                write_native_form(page, (enum ir_op)op, form);
    text_put(page, "- `mma`, `ldmatrix`, `stmatrix` and `mbarrier`, other than as [above](#matrices-and-mbarriers)\n");
    text_put(page, "\n## Instructions on native alone\n\n| Instruction | What it does |\n|---|---|\n");
    for (int op = 0; op < IR_OP_COUNT; op++)
        if (ir_ops[op].properties & IR_NATIVE_ONLY)
            text_format(page, "| `%s` | %s |\n", ir_ops[op].name, ir_ops[op].help);
}

static ptxl_status update(const char *path, bool only_check, struct text *old, struct text *page,
                          struct diagnostic *diagnostic)
{
    int error = file_read(path, 1 << 24, old);
    if (error)
        return fail(diagnostic, PTXL_ERROR_SYSTEM, "cannot read %s: %s", path, strerror(error));
    const char *marker = old->bytes ? strstr(old->bytes, MARKER) : NULL;
    if (!marker)
        return fail(diagnostic, PTXL_ERROR_INPUT, "%s lacks the line %.*s", path, (int)strlen(MARKER) - 1, MARKER);
    text_append(page, old->bytes, (size_t)(marker - old->bytes) + strlen(MARKER));
    write_modelled(page);
    write_native(page);
    if (page->failed)
        return fail_memory(diagnostic);
    if (strcmp(page->bytes, old->bytes) == 0)
        return PTXL_OK;
    if (only_check)
        return fail(diagnostic, PTXL_ERROR_INPUT, "%s is out of date; run build/ptxlab-instructions %s", path, path);
    return output_write(path, &(struct output_part){page->bytes, page->size}, 1, diagnostic);
}

int main(int argc, char **argv)
{
    bool only_check = argc == 3 && strcmp(argv[1], "--check") == 0;
    if (argc != 2 && !only_check) {
        fputs("usage: ptxlab-instructions [--check] PAGE\n", stderr);
        return 2;
    }
    struct text old = {0}, page = {0};
    struct diagnostic diagnostic;
    ptxl_status status = update(argv[argc - 1], only_check, &old, &page, &diagnostic);
    if (status != PTXL_OK)
        fprintf(stderr, "error: %s\n", diagnostic.message);
    text_release(&old);
    text_release(&page);
    return status == PTXL_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
