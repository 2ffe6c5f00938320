/* Writes each handler's PTX: every load, the steps, then every store. */
#include "base/numbers.h"
#include "interp/generator/catalog.h"
#include "ir/ops.h"

#include <stdio.h>
#include <string.h>

enum { MAX_CODE_REGISTERS = 64 };

/* Temporaries are w, l, p, h or b and a number, as the operand types are, and start afresh in each handler. */
struct temporaries {
    unsigned used[5];
    unsigned most[5];
};

static const char temporary_types[] = "wlphb";

struct writer {
    struct catalog *catalog;
    const struct handler *handler;
    unsigned lanes;
    struct text *out;
    struct temporaries *temporaries;
    unsigned code[MAX_CODE_REGISTERS];                         /* The instruction, four bytes in each. */
    unsigned words[CODE_MAX_STEPS][STEP_MAX_WORDS][MAX_LANES]; /* Each operand word's register. */
    struct operand_names operands[CODE_MAX_STEPS];
};

static unsigned new_temporary(struct writer *writer, char type)
{
    size_t kind = (size_t)(strchr(temporary_types, type) - temporary_types);
    unsigned number = writer->temporaries->used[kind]++;
    writer->temporaries->most[kind] = MAX(writer->temporaries->most[kind], number + 1);
    return number;
}

static const struct step *step_at(const struct writer *writer, unsigned index)
{
    return &writer->catalog->steps.items[writer->handler->forms[index].step];
}

static void expand(struct writer *writer, const char *body, const struct operand_names *operands, int lane)
{
    templates_expand(&writer->catalog->templates, body, operands, lane, writer->out);
}

/* `strides` is "" for loads, or a lane's number for that lane's stores. */
static void write_slot_address(struct text *out, const char *address, const char *code, unsigned byte,
                               const char *strides)
{
    text_format(out, "dp2a.%s.u32.u32 %s, %s_stride%s, %s, slots;\n", byte % 4 < 2 ? "lo" : "hi", address,
                byte % 2 ? "odd" : "even", strides, code);
}

/* With one lane, the strides of its stores serve loads too. */
static const char *load_strides(unsigned lanes)
{
    return lanes == 1 ? "0" : "";
}

static unsigned slot_address(struct writer *writer, unsigned field, const char *strides)
{
    char address[NAME_BYTES], code[NAME_BYTES];
    unsigned number = new_temporary(writer, 'w');
    snprintf(address, sizeof address, "w%u", number);
    snprintf(code, sizeof code, "w%u", writer->code[field / 4]);
    write_slot_address(writer->out, address, code, field, strides);
    return number;
}

/* The dispatcher has fetched the word after the first, and pc points at it. */
static void read_instruction(struct writer *writer)
{
    for (unsigned word = 0; word < writer->handler->bytes / CODE_WORD_BYTES; word++) {
        if (word > 1)
            expand(writer, "${advance}", NULL, EVERY_LANE);
        for (unsigned i = 0; i < 4; i++) {
            writer->code[4 * word + i] = new_temporary(writer, 'w');
            text_format(writer->out, "mov.b32 w%u, %s%u;\n", writer->code[4 * word + i], word ? "next" : "word", i);
        }
    }
    if (writer->handler->bytes > CODE_WORD_BYTES)
        expand(writer, "${advance}\n${watch_stop}", NULL, EVERY_LANE);
}

static void load_slot(struct writer *writer, unsigned field, unsigned *lanes)
{
    bool preloaded = field - CODE_FIRST_FIELD < writer->handler->preloads;
    unsigned address = preloaded ? 0 : slot_address(writer, field, load_strides(writer->lanes));
    for (unsigned lane = 0; lane < writer->lanes; lane++) {
        lanes[lane] = new_temporary(writer, 'w');
        if (preloaded)
            text_format(writer->out, "mov.b32 w%u, input%u_%u;\n", lanes[lane], field - CODE_FIRST_FIELD, lane);
        else
            text_format(writer->out, "ld.shared.b32 w%u, [w%u+%u];\n", lanes[lane], address, lane * SLOT_BYTES);
    }
}

static unsigned first_word_of_source(const struct step *step, unsigned source)
{
    unsigned word = count_words(step->results);
    for (unsigned i = 0; i < source; i++)
        word += type_words(step->sources[i]);
    return word;
}

static void obtain_source(struct writer *writer, unsigned index, unsigned source, unsigned half)
{
    const struct step *step = step_at(writer, index);
    char letter = writer->handler->forms[index].letters[source];
    unsigned word = first_word_of_source(step, source) + half;
    unsigned field = writer->handler->fields[index][word];
    unsigned *lanes = writer->words[index][word];
    if (letter == 's') {
        load_slot(writer, field, lanes);
        return;
    }
    if (letter != 'i' && (letter == 't' ? source : index) == 0)
        generator_fail("nothing stands before the `%c` of %s", letter, step->name);
    for (unsigned lane = 0; lane < writer->lanes; lane++) {
        if (letter == 'i')
            lanes[lane] = writer->code[field / 4];
        else if (letter == 't')
            lanes[lane] = writer->words[index][first_word_of_source(step, source - 1) + half][lane];
        else if (letter == 'r')
            lanes[lane] =
                writer->words[index - 1][first_word_of_source(step_at(writer, index - 1), source) + half][lane];
        else
            lanes[lane] = writer->words[index - 1][half][lane];
    }
}

static void obtain_operands(struct writer *writer, unsigned index)
{
    const struct step *step = step_at(writer, index);
    for (unsigned word = 0; word < count_words(step->results); word++) {
        if (step->flags & STEP_IS_DEFERRED)
            writer->words[index][word][0] = slot_address(writer, writer->handler->fields[index][word], "0");
        for (unsigned lane = 0; !(step->flags & STEP_IS_DEFERRED) && lane < writer->lanes; lane++)
            writer->words[index][word][lane] = new_temporary(writer, 'w');
    }
    for (unsigned source = 0; step->sources[source]; source++)
        for (unsigned half = 0; half < type_words(step->sources[source]); half++)
            obtain_source(writer, index, source, half);
}

/* Moves between an operand's words and a register of its type. ptxas makes nothing of these. */
static void convert(struct writer *writer, char type, const char *name, unsigned low, unsigned high, bool to_words)
{
    if (type == 'l')
        text_format(writer->out, to_words ? "mov.b64 {w%2$u, w%3$u}, %1$s;\n" : "mov.b64 %s, {w%u, w%u};\n", name, low,
                    high);
    else if (type == 'p')
        text_format(writer->out, to_words ? "selp.b32 w%2$u, 1, 0, %1$s;\n" : "setp.ne.u32 %s, w%u, 0;\n", name, low);
    else if (type == 'h')
        text_format(writer->out, to_words ? "cvt.u32.u16 w%2$u, %1$s;\n" : "cvt.u16.u32 %s, w%u;\n", name, low);
    else if (type == 'b')
        text_format(writer->out, to_words ? "cvt.u32.u8 w%2$u, %1$s;\n" : "cvt.u8.u32 %s, w%u;\n", name, low);
}

/* Before a step: names its operands and fills its sources. After it: takes its results apart. */
static void convert_operands(struct writer *writer, unsigned index, unsigned lane, bool after)
{
    const struct step *step = step_at(writer, index);
    char types[2 * STEP_MAX_WORDS];
    snprintf(types, sizeof types, "%s%s", step->results, after ? "" : step->sources);
    for (unsigned operand = 0, word = 0; types[operand]; word += type_words(types[operand++])) {
        char type = types[operand], *name = writer->operands[index].names[operand][lane];
        unsigned low = writer->words[index][word][lane];
        unsigned high = writer->words[index][word + type_words(type) - 1][lane];
        writer->operands[index].uniform[operand] = type == 'W';
        if (!after && (type == 'w' || type == 'W'))
            snprintf(name, NAME_BYTES, "w%u", low);
        else if (!after)
            snprintf(name, NAME_BYTES, "%c%u", type, new_temporary(writer, type));
        if (after || operand >= strlen(step->results))
            convert(writer, type, name, low, high, after);
    }
}

static void write_step(struct writer *writer, unsigned index)
{
    for (unsigned lane = 0; lane < writer->lanes; lane++)
        convert_operands(writer, index, lane, false);
    text_put(writer->out, "{\n");
    expand(writer, step_at(writer, index)->body, &writer->operands[index], EVERY_LANE);
    text_put(writer->out, "}\n");
    for (unsigned lane = 0; lane < writer->lanes; lane++)
        convert_operands(writer, index, lane, true);
}

static bool uses_carry(const struct writer *writer, unsigned index)
{
    return step_at(writer, index)->properties & (IR_READS_CARRY | IR_WRITES_CARRY);
}

/* There is one real carry flag, so each lane runs the whole chain before the next begins. */
static void write_carry_chain(struct writer *writer, unsigned first, unsigned end)
{
    for (unsigned lane = 0; lane < writer->lanes; lane++) {
        bool written = false;
        if (step_at(writer, first)->properties & IR_READS_CARRY)
            expand(writer, "${restore_carry}", NULL, (int)lane);
        for (unsigned index = first; index < end; index++) {
            convert_operands(writer, index, lane, false);
            expand(writer, step_at(writer, index)->body, &writer->operands[index], (int)lane);
            convert_operands(writer, index, lane, true);
            written |= (step_at(writer, index)->properties & IR_WRITES_CARRY) != 0;
        }
        if (written)
            expand(writer, "${save_carry}", NULL, (int)lane);
    }
}

static void write_steps(struct writer *writer, unsigned count)
{
    for (unsigned index = 0, end; index < count; index = end) {
        for (end = index; end < count && uses_carry(writer, end);)
            end++;
        if (end > index)
            write_carry_chain(writer, index, end);
        else
            write_step(writer, end++);
    }
}

static void store_results(struct writer *writer, unsigned index)
{
    const uint8_t *fields = writer->handler->fields[index];
    for (unsigned word = 0; word < count_words(step_at(writer, index)->results) && fields[word]; word++) {
        for (unsigned lane = 0; lane < writer->lanes; lane++) {
            unsigned address = slot_address(writer, fields[word], (char[]){(char)('0' + lane), '\0'});
            text_format(writer->out, "st.shared.b32 [w%u+%u], w%u;\n", address, lane * SLOT_BYTES,
                        writer->words[index][word][lane]);
        }
    }
}

static void write_handler(struct writer *writer)
{
    const struct handler *handler = writer->handler;
    bool ends_in_control = step_at(writer, handler->count - 1)->flags & STEP_IS_CONTROL;
    unsigned plain_steps = handler->count - ends_in_control;
    memset(writer->temporaries->used, 0, sizeof writer->temporaries->used);
    templates_bind(&writer->catalog->templates, "instruction_bytes", "%u", handler->bytes);

    read_instruction(writer);
    for (unsigned index = 0; index < handler->count; index++)
        obtain_operands(writer, index);
    write_steps(writer, plain_steps);
    for (unsigned index = 0; index < plain_steps; index++)
        store_results(writer, index);
    if (ends_in_control)
        write_step(writer, plain_steps);
    else
        text_put(writer->out, "bra.uni DISPATCH;\n");
}

/* These loads run in the shadow of the dispatcher's own table look-up and jump. */
static void bind_preload(struct catalog *catalog)
{
    struct text out = {0};
    text_put(&out, ".reg .b32 flag, address;\n.reg .pred wanted;\n");
    for (unsigned input = 0; input < CODE_PRELOADS; input++) {
        text_format(&out, "and.b32 flag, word0, %u;\nsetp.ne.u32 wanted, flag, 0;\n",
                    1U << (8 * CODE_PRELOAD_BYTE + input));
        write_slot_address(&out, "address", "word1", CODE_FIRST_FIELD + input, load_strides(catalog->templates.lanes));
        for (unsigned lane = 0; lane < catalog->templates.lanes; lane++)
            text_format(&out, "@wanted ld.shared.b32 input%u_%u, [address+%u];\n", input, lane, lane * SLOT_BYTES);
    }
    templates_bind(&catalog->templates, "preload", "%s", out.bytes);
    text_release(&out);
}

static bool runs_on(const struct catalog *catalog, const struct handler *handler, unsigned sm)
{
    for (unsigned i = 0; i < handler->count; i++)
        if (catalog->steps.items[handler->forms[i].step].minimum_sm > sm)
            return false;
    return true;
}

void bind_handlers(struct catalog *catalog, enum tier tier, unsigned sm)
{
    struct text out = {0}, labels = {0};
    struct temporaries temporaries = {0};
    text_put(&labels, "JOIN");
    for (uint32_t i = 1; i < catalog->handlers.count && catalog->handlers.items[i].tier <= tier; i++) {
        if (!runs_on(catalog, &catalog->handlers.items[i], sm)) {
            text_put(&labels, ", ABSENT");
            continue;
        }
        text_format(&labels, ", H%u", i);
        text_format(&out, "H%u:\n", i);
        write_handler(&(struct writer){.catalog = catalog,
                                       .handler = &catalog->handlers.items[i],
                                       .lanes = catalog->templates.lanes,
                                       .out = &out,
                                       .temporaries = &temporaries});
    }
    if (out.failed || labels.failed)
        generator_fail("out of memory");
    templates_bind(&catalog->templates, "handlers", "%s", out.bytes);
    templates_bind(&catalog->templates, "handler_labels", "%s", labels.bytes);
    templates_bind(&catalog->templates, "temporaries",
                   ".reg .b32 w<%u>, carry_scratch;\n.reg .b64 l<%u>;\n.reg .pred p<%u>, joins;\n"
                   ".reg .b16 h<%u>;\n.reg .b8 b<%u>;",
                   temporaries.most[0], temporaries.most[1], temporaries.most[2], temporaries.most[3],
                   temporaries.most[4]);
    bind_preload(catalog);
    text_release(&out);
    text_release(&labels);
}
