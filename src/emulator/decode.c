/* From a function's words to what the emulator runs. */
#include "base/numbers.h"
#include "emulator/state.h"
#include "sass/program.h"
#include "sass/syntax.h"

#include <string.h>

enum { STACK_POINTER = 1 };

struct decoder {
    struct emulator_module *module;
    struct function *function;
    const struct sass_instruction *instruction;
    struct op *op;
    unsigned output_count;
    bool has_address;
    uint32_t first_callee; /* The lowest offset that a CALL names. */
    uint32_t last_call;
};

/* ---- Operands ---- */

static uint16_t row_of(struct decoder *decoder, bool uniform, unsigned number, unsigned width)
{
    if (number == (uniform ? SASS_URZ : SASS_RZ))
        return ROW_ZERO;
    unsigned row = (uniform ? ROW_UNIFORM : ROW_GENERAL) + number;
    decoder->function->rows = (uint16_t)MAX(decoder->function->rows, row + width);
    return (uint16_t)row;
}

static struct condition condition_of(bool uniform, unsigned number, bool negated)
{
    return (struct condition){(uint8_t)(uniform ? PREDICATE_UNIFORM + number : number), negated};
}

static bool apply_suffix(struct source *source, const char *suffix)
{
    static const struct {
        const char *text;
        uint8_t shift;
        bool doubled;
    } suffixes[] = {
        {".H0_H0", 0, true}, {".H1_H1", 16, true}, {".H1", 16, false}, {".B1", 8, false},
        {".B2", 16, false},  {".B3", 24, false},   {".24", 0, false},  {".28", 0, false},
        {".SIGN", 0, false}, {".ROW", 0, false},   {".COL", 0, false},
    };
    if (strcmp(suffix, ".H0_NH1") == 0) { /* The high half is named first, and N negates. */
        source->swapped = true;
        source->flip = 0x8000;
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        if (strcmp(suffix, suffixes[i].text) == 0) {
            source->shift = suffixes[i].shift;
            source->doubled = suffixes[i].doubled;
            return true;
        }
    }
    return false;
}

static uint32_t sign_bits(enum ir_type type)
{
    return ir_types[type].bits / ir_types[type].elements == 16 ? 0x80008000 : 0x80000000;
}

static void apply_signs(struct source *source, unsigned flags, enum ir_type type)
{
    if (ir_is_float(type)) {
        uint32_t sign = sign_bits(type);
        source->keep &= flags & SASS_ABSOLUTE ? ~sign : UINT32_MAX;
        source->flip &= source->keep;
        source->flip ^= flags & SASS_NEGATE ? sign : 0;
    } else if (flags & (SASS_NEGATE | SASS_INVERT)) {
        source->flip = UINT32_MAX;
        source->flips_low = true;
        source->increment = (flags & SASS_NEGATE) != 0;
    }
}

static bool add_source(struct decoder *decoder, const struct sass_operand *operand)
{
    struct op *op = decoder->op;
    if (op->source_count == MAX_SOURCES || (operand->kind == SASS_CONSTANT && operand->flags & SASS_HAS_DESCRIPTOR))
        return false;
    if (op->variant->opcode.op == IR_OP_MMA && operand->flags & (SASS_NEGATE | SASS_ABSOLUTE))
        return false;
    bool wide = op->variant->wide_sources >> op->source_count & 1;
    struct source *source = &op->sources[op->source_count++];
    *source = (struct source){.kind = SOURCE_IMMEDIATE, .keep = UINT32_MAX, .value = operand->value};
    if (operand->suffix && !apply_suffix(source, operand->suffix))
        return false;
    /* .XORSIGN sees the signs that |x| would drop, and is modelled only on magnitudes, as PTX has it. */
    enum ir_type type = op->variant->opcode.source_type;
    if (!ir_has(&op->variant->opcode, IR_MOD_XORSIGN))
        apply_signs(source, operand->flags, type);
    else if (operand->kind == SASS_FLOAT ? operand->value & sign_bits(type) : operand->flags != SASS_ABSOLUTE)
        return false;
    if (operand->kind == SASS_CONSTANT) {
        source->kind = SOURCE_CONSTANT;
        source->bank = operand->bank;
    } else if ((operand->kind == SASS_FLOAT || operand->kind == SASS_INTEGER) && wide) {
        source->value = (int64_t)((uint64_t)operand->value << 32);
    } else if (operand->kind == SASS_REGISTER || operand->kind == SASS_UNIFORM) {
        bool plain = !operand->suffix && source->keep == UINT32_MAX && !source->flip;
        source->kind = plain ? SOURCE_ROW : SOURCE_ADJUSTED_ROW;
        source->row = row_of(decoder, operand->kind == SASS_UNIFORM, operand->number, MAX(operand->width, 1U + wide));
    }
    return true;
}

static bool add_address(struct decoder *decoder, const struct sass_operand *operand)
{
    struct address *address = decoder->has_address ? &decoder->op->copied : &decoder->op->address;
    const char *suffix = operand->suffix ? operand->suffix : "";
    *address = (struct address){
        .row = row_of(decoder, false, operand->number, operand->width),
        .wide = operand->width == 2,
        .scale = strcmp(suffix, ".X4") == 0    ? 2
                 : strcmp(suffix, ".X8") == 0  ? 3
                 : strcmp(suffix, ".X16") == 0 ? 4
                                               : 0,
        .bank = operand->bank,
        .offset = (int32_t)operand->value,
    };
    decoder->has_address = true;
    if (operand->flags & SASS_HAS_DESCRIPTOR) {
        address->descriptor_row = row_of(decoder, true, operand->uniform, 2);
    } else if (operand->flags & SASS_ADDS_UNIFORM) {
        address->uniform_row = row_of(decoder, true, operand->uniform, 2);
        address->uniform_wide = operand->uniform_width == 2;
    }
    return operand->kind == SASS_MEMORY || !(operand->flags & SASS_HAS_DESCRIPTOR);
}

static bool add_predicate(struct decoder *decoder, const struct sass_operand *operand)
{
    struct op *op = decoder->op;
    struct condition condition =
        condition_of(operand->kind == SASS_UNIFORM_PREDICATE, operand->number, operand->flags & SASS_NOT);
    if (operand->access & SASS_WRITE && !(op->variant->opcode.properties & IR_CONTROL)) {
        if (decoder->output_count == MAX_OUTPUTS)
            return false;
        op->outputs[decoder->output_count++] = operand->number == SASS_PT ? PREDICATE_SINK : condition.predicate;
    } else {
        if (op->input_count == MAX_INPUTS)
            return false;
        op->inputs[op->input_count++] = condition;
    }
    return true;
}

static bool add_operand(struct decoder *decoder, const struct sass_operand *operand)
{
    struct op *op = decoder->op;
    switch (operand->kind) {
    case SASS_REGISTER:
    case SASS_UNIFORM:
        if (!(operand->access & SASS_WRITE))
            return add_source(decoder, operand);
        op->uniform = operand->kind == SASS_UNIFORM;
        op->destination = row_of(decoder, op->uniform, operand->number, operand->width);
        op->width = op->destination == ROW_ZERO ? 0 : operand->width;
        return true;
    case SASS_PREDICATE:
    case SASS_UNIFORM_PREDICATE: return add_predicate(decoder, operand);
    case SASS_BARRIER: op->barrier = operand->number % CONVERGENCE_BARRIERS; return true;
    case SASS_TARGET: op->target += (uint64_t)operand->value; return true;
    case SASS_CONSTANT:
        return op->variant->opcode.space == IR_SPACE_CONST ? add_address(decoder, operand)
                                                           : add_source(decoder, operand);
    case SASS_MEMORY: return add_address(decoder, operand);
    case SASS_NAME: return operand->suffix[0] == '{' || emulator_find_special(operand->suffix, &op->special);
    case SASS_SCOREBOARD: return true;
    case SASS_INTEGER:
    case SASS_FLOAT: return add_source(decoder, operand);
    default: return false;
    }
}

static bool add_operands(struct decoder *decoder)
{
    const struct sass_instruction *instruction = decoder->instruction;
    for (unsigned i = 0; i < instruction->operand_count; i++) {
        struct sass_operand operand = instruction->operands[i];
        /* Two 16-bit floats are one source, with the high half first. So are PLOP3's two tables. */
        bool pairs = operand.kind == SASS_FLOAT ||
                     (operand.kind == SASS_INTEGER && decoder->op->variant->opcode.type == IR_PRED);
        if (pairs && i + 1 < instruction->operand_count && instruction->operands[i + 1].kind == operand.kind)
            operand.value = operand.value << 16 | instruction->operands[++i].value;
        if (!add_operand(decoder, &operand))
            return false;
    }
    return true;
}

/* ---- Instructions ---- */

/* The base that a jump's register is added to is in op->target, which so far counts from the function's start. */
static void settle_target(struct decoder *decoder)
{
    struct op *op = decoder->op;
    bool absolute = ir_has(&op->variant->opcode, IR_MOD_ABS);
    if (!absolute && op->variant->opcode.op != IR_OP_BRX)
        return;
    op->target = absolute ? 0 : code_address(decoder->module, op + 1);
    if (op->source_count && op->sources[op->source_count - 1].kind == SOURCE_IMMEDIATE) {
        op->target += (uint64_t)op->sources[--op->source_count].value;
        op->sources[op->source_count] = (struct source){0};
    }
}

static void note_stack_use(struct decoder *decoder, uint32_t offset)
{
    const struct op *op = decoder->op;
    struct function *function = decoder->function;
    if (op->variant->opcode.op == IR_OP_CALL) {
        bool absolute = ir_has(&op->variant->opcode, IR_MOD_ABS);
        function->calls_by_address |= absolute && op->source_count;
        function->has_open_stack |= !function->source->is_kernel || (!absolute && op->source_count);
        decoder->last_call = offset;
        if (!absolute)
            decoder->first_callee =
                MIN(decoder->first_callee, (uint32_t)(op->target - code_address(decoder->module, function->code)));
    }
    for (unsigned i = 0; op->destination == ROW_GENERAL + STACK_POINTER && i < op->source_count; i++)
        function->has_open_stack |= op->sources[i].row != ROW_ZERO && op->sources[i].row != op->destination;
}

static ptxl_status decline(const struct decoder *decoder, uint32_t offset, const char *what, const char *reason,
                           struct diagnostic *diagnostic)
{
    struct place place = emulator_place(decoder->module, decoder->function->source, offset);
    return fail_at(diagnostic, PTXL_ERROR_DECLINED, place.line, 0, "%s%.1000s, at %s", what, reason, place.text);
}

static ptxl_status decline_instruction(const struct decoder *decoder, uint32_t offset, struct diagnostic *diagnostic)
{
    struct text text = {0};
    if (decoder->instruction->form)
        sass_print(decoder->instruction, NULL, &text);
    else
        text_put(&text, "a word that is no known instruction");
    ptxl_status status = text.failed ? fail_memory(diagnostic)
                                     : decline(decoder, offset, "the emulator does not model ", text.bytes, diagnostic);
    text_release(&text);
    return status;
}

static ptxl_status decode_instruction(struct decoder *decoder, uint32_t offset, struct diagnostic *diagnostic)
{
    const struct sass_instruction *instruction = decoder->instruction;
    const struct variant *variant = NULL;
    if (instruction->form && !emulator_find_variant(decoder->module, instruction, &variant))
        return fail_memory(diagnostic);
    if (!variant)
        return decline_instruction(decoder, offset, diagnostic);
    *decoder->op = (struct op){
        .run = variant->run,
        .variant = variant,
        .guard = condition_of(instruction->guard_uniform, instruction->guard, instruction->guard_negated),
        .outputs = {PREDICATE_SINK, PREDICATE_SINK},
        .function = (uint32_t)(decoder->function - decoder->module->functions),
        .target = code_address(decoder->module, decoder->function->code),
    };
    const char *objection = sass_objection(instruction);
    if (objection)
        return decline(decoder, offset, "the GPU takes this as an illegal instruction: ", objection, diagnostic);
    decoder->output_count = 0;
    decoder->has_address = false;
    if (!add_operands(decoder))
        return decline_instruction(decoder, offset, diagnostic);
    settle_target(decoder);
    note_stack_use(decoder, offset);
    return PTXL_OK;
}

static ptxl_status relocate(const struct decoder *decoder, const struct cubin_relocation *relocation,
                            struct diagnostic *diagnostic)
{
    uint64_t address;
    if (relocation->offset >= decoder->function->source->code.size ||
        !emulator_symbol_address(decoder->module, relocation->symbol, &address))
        return decline(decoder, relocation->offset, "the cubin does not define ", relocation->symbol, diagnostic);
    address += (uint64_t)relocation->addend;
    struct op *op = &decoder->function->code[relocation->offset / SASS_WORD_SIZE];
    if (relocation->type == CUBIN_CALLEE) {
        op->target = address;
        return PTXL_OK;
    }
    bool high = relocation->type == CUBIN_ADDRESS_HIGH;
    for (unsigned i = 0; i < op->source_count && (high || relocation->type == CUBIN_ADDRESS_LOW); i++) {
        if (op->sources[i].kind == SOURCE_IMMEDIATE) {
            op->sources[i].value = (uint32_t)(high ? address >> 32 : address);
            return PTXL_OK;
        }
    }
    return decline(decoder, relocation->offset, "the emulator does not model this kind of reference to ",
                   relocation->symbol, diagnostic);
}

/* ---- Functions ---- */

static const struct op *run_past_end(struct warp *warp, const struct op *op, uint32_t lanes)
{
    return emulator_fault(warp, op, first_lane(lanes), "the code ran past the end of its function");
}

static ptxl_status check_hazards(const struct decoder *decoder, const struct sass_code *code,
                                 struct diagnostic *diagnostic)
{
    struct sass_hazards hazards;
    ptxl_status status = sass_check_hazards(code, &hazards, diagnostic);
    if (status || !hazards.count)
        return status;
    return decline(decoder, hazards.items[0].instruction * SASS_WORD_SIZE,
                   "the code has a hazard: ", hazards.items[0].message, diagnostic);
}

ptxl_status emulator_decode(struct emulator_module *module, struct function *function, struct diagnostic *diagnostic)
{
    const struct cubin_function *source = function->source;
    struct decoder decoder = {.module = module, .function = function, .first_callee = UINT32_MAX};
    struct sass_listing listing = {0};
    bool listed = !source->code.size || sass_listing_decode(&listing, module->architecture, source);
    ptxl_status status = listed ? PTXL_OK : fail_memory(diagnostic);
    uint32_t count = listing.instructions.count;
    for (uint32_t i = 0; i < count && !status; i++) {
        decoder.instruction = &listing.instructions.items[i];
        decoder.op = &function->code[i];
        status = decode_instruction(&decoder, i * SASS_WORD_SIZE, diagnostic);
    }
    for (uint32_t i = 0; i < source->code.relocations.count && !status; i++)
        status = relocate(&decoder, &source->code.relocations.items[i], diagnostic);
    if (!status && count && !module->allow_hazards)
        status = check_hazards(&decoder, &listing.code, diagnostic);
    sass_listing_release(&listing);
    if (status) {
        memset(function->code, 0, count * sizeof *function->code);
        return status;
    }
    function->code[count] = (struct op){
        .run = run_past_end, .guard = {SASS_PT, false}, .function = (uint32_t)(function - module->functions)};
    function->has_open_stack |= decoder.last_call >= decoder.first_callee;
    function->decoded = true;
    return PTXL_OK;
}
