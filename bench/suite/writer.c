#include "suite/writer.h"

#include "suite/suite.h"

#include <stdio.h>
#include <string.h>

struct value float_constant(float number)
{
    uint32_t bits;
    memcpy(&bits, &number, sizeof bits);
    struct value value;
    snprintf(value.text, sizeof value.text, "0f%08X", bits);
    return value;
}

struct value word_constant(uint32_t number)
{
    struct value value;
    snprintf(value.text, sizeof value.text, "0x%08x", number);
    return value;
}

struct value write_result(struct writer *writer, char kind, const char *opcode, const char *const sources[3])
{
    uint32_t *count = kind == 'f' ? &writer->floats : kind == 'r' ? &writer->words : &writer->predicates;
    struct value result;
    snprintf(result.text, sizeof result.text, "%%%c%u", kind, (*count)++);
    text_format(&writer->body, "\t%s %s", opcode, result.text);
    for (unsigned i = 0; i < 3 && sources[i]; i++) {
        text_put(&writer->body, ", ");
        text_put(&writer->body, sources[i]);
    }
    text_put(&writer->body, ";\n");
    writer->statements++;
    return result;
}

struct value write_random_word(struct writer *writer, uint32_t salt)
{
    struct value spread =
        WRITE_WORD(writer, "mad.lo.u32", THREAD_INDEX, "0x9e3779b1", word_constant((salt + 1) * 0x7f4a7c15).text);
    struct value top = WRITE_WORD(writer, "shr.u32", spread.text, "15");
    struct value mixed = WRITE_WORD(writer, "xor.b32", spread.text, top.text);
    return WRITE_WORD(writer, "mul.lo.u32", mixed.text, "0x85ebca6b");
}

struct value write_random_float(struct writer *writer, uint32_t salt)
{
    struct value word = write_random_word(writer, salt);
    struct value number = WRITE_FLOAT(writer, "cvt.rn.f32.s32", word.text);
    return WRITE_FLOAT(writer, "mul.f32", number.text, float_constant(0x1p-31f).text);
}

void writer_finish(struct writer *writer, const struct value *element, unsigned count, struct text *source)
{
    text_format(source,
                ".version 7.0\n.target sm_75\n.address_size 64\n\n"
                ".visible .entry %s(.param .u64 output)\n{\n"
                "\t.reg .f32 %%f<%u>;\n\t.reg .b32 %%r<%u>;\n\t.reg .pred %%p<%u>;\n"
                "\t.reg .b32 %%thread, %%block, %%width;\n\t.reg .b64 %%address;\n\n",
                SUITE_KERNEL, writer->floats + 1, writer->words + 1, writer->predicates + 1);
    text_put(source, "\tmov.u32 %thread, %tid.x;\n\tmov.u32 %block, %ctaid.x;\n\tmov.u32 %width, %ntid.x;\n"
                     "\tmad.lo.u32 %thread, %block, %width, %thread;\n");
    if (writer->body.failed)
        source->failed = true;
    else
        text_append(source, writer->body.bytes, writer->body.size);
    text_format(source,
                "\tld.param.u64 %%address, [output];\n\tcvta.to.global.u64 %%address, %%address;\n"
                "\tmad.wide.u32 %%address, %%thread, %u, %%address;\n",
                4 * count);
    for (unsigned i = 0; i < count; i++)
        text_format(source, "\tst.global.b32 [%%address+%u], %s;\n", 4 * i, element[i].text);
    text_put(source, "\tret;\n}\n");
    text_release(&writer->body);
}
