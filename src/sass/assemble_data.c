/* Declarations of variables, parameters and shared memory, and lists of data. */
#include "base/numbers.h"
#include "sass/assembler.h"
#include "sass/program_words.h"

#include <ctype.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PARAMETER_BYTES = 32764, MAX_SHARED_BYTES = 228 * 1024, MAX_INITIALISED_BYTES = 1 << 30 };
#define MAX_ELEMENTS (UINT64_C(1) << 40)

static const struct element {
    const char *word;
    uint32_t size;
} elements[] = {{".b8", 1},  {".u8", 1},  {".s8", 1},  {".b16", 2}, {".u16", 2}, {".s16", 2}, {".b32", 4},
                {".u32", 4}, {".s32", 4}, {".f32", 4}, {".b64", 8}, {".u64", 8}, {".s64", 8}, {".f64", 8}};

struct declaration {
    const struct element *type;
    uint32_t alignment;
    struct span name;
    uint64_t size;
};

static const struct element *expect_type(struct scanner *scanner)
{
    for (const struct element *type = elements; type < elements + COUNT_OF(elements); type++)
        if (scan_accept_word(scanner, type->word))
            return type;
    scan_fail_expecting(scanner, "a type such as .b8, .u32, .s64 or .f32");
    return NULL;
}

uint32_t asm_expect_type(struct scanner *scanner)
{
    const struct element *type = expect_type(scanner);
    return type ? type->size : 0;
}

/* [".align" N] type */
static bool parse_shape(struct scanner *scanner, struct declaration *declaration)
{
    *declaration = (struct declaration){0};
    if (scan_accept_word(scanner, ".align")) {
        const char *place = (scan_peek(scanner), scanner->at);
        if (!scan_expect_number(scanner, "an alignment", CUBIN_BANK_BYTES, &declaration->alignment))
            return false;
        if (__builtin_popcount(declaration->alignment) != 1)
            return scan_fail(scanner, place, "an alignment must be a power of two");
    }
    if (!(declaration->type = expect_type(scanner)))
        return false;
    if (!declaration->alignment)
        declaration->alignment = declaration->type->size;
    return true;
}

/* name ["[" N "]"] */
static bool parse_declarator(struct scanner *scanner, struct declaration *declaration)
{
    uint64_t count = 1;
    bool sound =
        scan_expect_name(scanner, "a name", &declaration->name) &&
        (!scan_accept(scanner, '[') ||
         (scan_expect_wide(scanner, "a number of elements", MAX_ELEMENTS, &count) && scan_expect(scanner, ']')));
    declaration->size = count * declaration->type->size;
    return sound;
}

/* Puts it at or after `end`, or where `.at` said, so that it ends by `limit`. */
static bool place(struct assembler *assembler, const struct declaration *declaration, uint32_t end, uint32_t limit,
                  uint32_t *offset)
{
    *offset = assembler->at_place ? assembler->at_offset : (uint32_t)align_up(end, declaration->alignment);
    if (*offset < end || *offset % declaration->alignment)
        return scan_fail(&assembler->scanner, assembler->at_place, "%.*s cannot lie at 0x%x: %s",
                         SPAN_ARGUMENTS(declaration->name), *offset,
                         *offset < end ? "what is before it reaches further" : "that is misaligned");
    assembler->at_place = NULL;
    return *offset + declaration->size <= limit ||
           scan_fail(&assembler->scanner, declaration->name.bytes,
                     "%.*s would end at byte %" PRIu64 ", past the limit of %u", SPAN_ARGUMENTS(declaration->name),
                     *offset + declaration->size, limit);
}

static uint32_t relocation_type(struct span word)
{
#define AS_TEST(name, type) span_is(word, name) ? type:
    return SASS_RELOCATION_WORDS(AS_TEST) 0;
#undef AS_TEST
}

bool asm_is_relocation(struct span word)
{
    return word.bytes[word.length] == '(' && (relocation_type(word) || span_is(word, "relocation"));
}

/* "(" [type ","] (label | symbol [("+" | "-") N]) ")" */
bool asm_parse_relocation(struct assembler *assembler, struct span word, uint32_t offset, struct cubin_data *data)
{
    struct scanner *scanner = &assembler->scanner;
    struct cubin_relocation relocation = {.offset = offset, .type = relocation_type(word)};
    if (!scan_expect(scanner, '(') ||
        (!relocation.type &&
         !(scan_expect_number(scanner, "a type", UINT32_MAX, &relocation.type) && scan_expect(scanner, ','))))
        return false;
    struct span name = scan_name(scanner);
    uint32_t label;
    if (assembler->function && !name_table_find(&assembler->symbols, name.bytes, name.length, NULL) &&
        asm_find_label(assembler, name, &label)) {
        relocation.symbol = assembler->function->name;
        relocation.addend = label;
    } else {
        scanner->at = name.bytes;
        if (!asm_expect_symbol(assembler, &relocation.symbol))
            return false;
        bool negative = scan_accept(scanner, '-');
        uint64_t addend = 0;
        if ((negative || scan_accept(scanner, '+')) && !scan_expect_wide(scanner, "an offset", INT64_MAX, &addend))
            return false;
        relocation.addend = negative ? -(int64_t)addend : (int64_t)addend;
    }
    return scan_expect(scanner, ')') && (ARRAY_PUSH(&data->relocations, relocation) || scan_fail_memory(scanner));
}

/* strtod would follow the application's locale. */
static bool parse_float(struct scanner *scanner, uint32_t size, uint64_t *bits)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return scan_fail_memory(scanner);
    const char *start = scanner->at;
    char *end;
    double wide = strtod_l(start, &end, plain);
    float narrow = strtof_l(start, NULL, plain);
    freelocale(plain);
    if (end == start)
        return scan_fail_expecting(scanner, "a number");
    if (isinf(size == sizeof wide ? wide : narrow) && (end[-1] | 0x20) != 'f')
        return scan_fail(scanner, start, "this number is too large for its type");
    memcpy(bits, size == sizeof wide ? (void *)&wide : &narrow, size);
    scanner->at = end;
    return true;
}

static bool parse_integer(struct scanner *scanner, uint32_t size, uint64_t *bits)
{
    uint64_t most = UINT64_MAX >> (64 - 8 * size);
    bool negative = scan_accept(scanner, '-');
    bool sound = scan_expect_wide(scanner, negative ? "a magnitude" : "a number", negative ? most / 2 + 1 : most, bits);
    *bits = negative ? -*bits : *bits;
    return sound;
}

/* A relocation takes 8 bytes whatever the type. */
static bool parse_element(struct assembler *assembler, const struct element *type, struct text *bytes,
                          struct cubin_data *data)
{
    struct scanner *scanner = &assembler->scanner;
    struct span word = isdigit((unsigned char)scan_peek(scanner)) ? (struct span){scanner->at, 0} : scan_name(scanner);
    uint64_t bits = 0;
    if (span_is(word, "address") || span_is(word, "generic")) {
        text_append(bytes, &bits, sizeof bits);
        return asm_parse_relocation(assembler, word, (uint32_t)(bytes->size - sizeof bits), data);
    }
    scanner->at = word.bytes;
    bool is_label =
        word.length && type->size >= sizeof(uint32_t) && assembler->function && data == &assembler->function->table;
    uint32_t offset = 0;
    bool sound = type->word[1] == 'f' ? parse_float(scanner, type->size, &bits)
                 : is_label           ? asm_expect_label(assembler, &offset)
                                      : parse_integer(scanner, type->size, &bits);
    bits |= offset;
    if (bytes->capacity - bytes->size > sizeof bits || text_reserve(bytes, sizeof bits)) {
        memcpy(bytes->bytes + bytes->size, &bits, sizeof bits); /* One store; the next element overwrites the excess. */
        bytes->size += type->size;
    }
    return sound;
}

/* Tables run to megabytes, so their common case has a loop of its own: hexadecimal numbers that fit, each with a comma
 * and then another number after it. */
static void skim_numbers(struct scanner *scanner, uint32_t size, struct text *bytes)
{
    for (const char *at = scanner->at;
         at[0] == '0' && at[1] == 'x' && bytes->capacity - bytes->size > sizeof(uint64_t);) {
        const char *digits = at + 2;
        uint64_t number = 0;
        at = digits;
        for (unsigned digit; (digit = scan_digit_value(*at)) < 16; at++)
            number = number << 4 | digit;
        if (at == digits || at - digits > 2 * (ptrdiff_t)size || *at != ',')
            return;
        do
            at++;
        while (*at == ' ' || *at == '\n');
        if (*at != '0')
            return;
        memcpy(bytes->bytes + bytes->size, &number, sizeof number);
        bytes->size += size;
        scanner->at = at;
    }
}

/* element | "{" element {"," element} [","] "}" */
static bool parse_list(struct assembler *assembler, const struct element *type, struct text *bytes,
                       struct cubin_data *data)
{
    struct scanner *scanner = &assembler->scanner;
    bool braced = scanner->across_lines = scan_accept(scanner, '{'), sound;
    do {
        if (braced && type->word[1] != 'f')
            skim_numbers(scanner, type->size, bytes);
        sound = parse_element(assembler, type, bytes, data);
    } while (sound && braced && scan_accept(scanner, ',') && scan_peek(scanner) != '}');
    sound = sound && (!braced || scan_expect(scanner, '}'));
    scanner->across_lines = false;
    return sound && (!bytes->failed || scan_fail_memory(scanner));
}

/* Fills `data` up to `least` bytes with zeros. */
static bool parse_contents(struct assembler *assembler, const struct element *type, uint64_t least, uint64_t most,
                           struct cubin_data *data)
{
    struct scanner *scanner = &assembler->scanner;
    const char *start = (scan_peek(scanner), scanner->at);
    if (least > MAX_INITIALISED_BYTES)
        return scan_fail(scanner, start, "a variable with contents is limited to 1 GiB");
    struct text bytes = {0};
    bool sound = parse_list(assembler, type, &bytes, data);
    if (sound && bytes.size > most)
        sound = scan_fail(scanner, start, "these are %zu bytes, but there is room for %" PRIu64, bytes.size, most);
    data->size = MAX(least, bytes.size);
    uint8_t *copy = sound ? ARENA_NEW(&assembler->cubin->arena, uint8_t, data->size) : NULL;
    if (copy)
        data->bytes = memcpy(copy, bytes.bytes, bytes.size);
    text_release(&bytes);
    return sound && (copy || scan_fail_memory(scanner));
}

enum cubin_binding asm_parse_binding(struct scanner *scanner)
{
    return scan_accept_word(scanner, ".local")  ? CUBIN_LOCAL
           : scan_accept_word(scanner, ".weak") ? CUBIN_WEAK
                                                : CUBIN_GLOBAL;
}

static bool add_variable(struct assembler *assembler, const struct declaration *declaration,
                         struct cubin_variable variable)
{
    struct cubin *cubin = assembler->cubin;
    variable.alignment = declaration->alignment;
    variable.data.size = declaration->size;
    if (variable.space == CUBIN_SPACE_CONST) {
        if (!place(assembler, declaration, assembler->constant_end, CUBIN_BANK_BYTES, &variable.offset))
            return false;
        assembler->constant_end = variable.offset + (uint32_t)declaration->size;
    }
    if (!asm_define_symbol(assembler, declaration->name, cubin->variables.count, &variable.name))
        return false;
    if (!ARRAY_PUSH(&cubin->variables, variable))
        return scan_fail_memory(&assembler->scanner);
    return variable.space > CUBIN_SPACE_CONST || !scan_accept(&assembler->scanner, '=') ||
           parse_contents(assembler, declaration->type, declaration->size, declaration->size,
                          &cubin->variables.items[cubin->variables.count - 1].data);
}

/* [binding] [".managed"] shape declarator ["=" list] {"," ...} */
bool asm_parse_variables(struct assembler *assembler, unsigned space)
{
    struct scanner *scanner = &assembler->scanner;
    struct cubin_variable variable = {.space = space, .binding = asm_parse_binding(scanner)};
    struct declaration declaration = {0};
    if (space == CUBIN_EXTERN_FUNCTION)
        return scan_expect_name(scanner, "a name", &declaration.name) &&
               add_variable(assembler, &declaration, variable);
    variable.managed = scan_accept_word(scanner, ".managed");
    bool sound = parse_shape(scanner, &declaration);
    do
        sound = sound && parse_declarator(scanner, &declaration) && add_variable(assembler, &declaration, variable);
    while (sound && scan_accept(scanner, ','));
    return sound;
}

static bool add_parameter(struct assembler *assembler, const struct declaration *declaration)
{
    struct cubin_function *function = assembler->function;
    struct span name = declaration->name;
    uint32_t offset;
    if (!function->is_kernel || !declaration->size)
        return scan_fail(&assembler->scanner, name.bytes,
                         function->is_kernel ? "a parameter cannot be empty" : "only a .kernel has parameters");
    if (!place(assembler, declaration, CUBIN_PARAMETER_BASE + cubin_parameter_bytes(function),
               CUBIN_PARAMETER_BASE + MAX_PARAMETER_BYTES, &offset))
        return false;
    struct cubin_parameter parameter = {offset - CUBIN_PARAMETER_BASE, (uint32_t)declaration->size,
                                        arena_copy(&assembler->cubin->arena, name.bytes, name.length),
                                        declaration->type->word + 1};
    if (!parameter.name || !ARRAY_PUSH(&function->parameters, parameter))
        return scan_fail_memory(&assembler->scanner);
    return span_is(name, function->name) || asm_define_name(assembler, name, sass_constant(0, offset));
}

static bool add_shared(struct assembler *assembler, const struct declaration *declaration)
{
    struct cubin_function *function = assembler->function;
    uint32_t offset;
    if (!function->is_kernel)
        return scan_fail(&assembler->scanner, declaration->name.bytes, "only a .kernel has shared memory");
    if (!place(assembler, declaration, MAX(function->shared_bytes, CUBIN_RESERVED_SHARED_BYTES), MAX_SHARED_BYTES,
               &offset))
        return false;
    function->shared_bytes = offset + (uint32_t)declaration->size;
    function->shared_alignment = MAX(function->shared_alignment, declaration->alignment);
    return span_is(declaration->name, function->name) ||
           asm_define_name(assembler, declaration->name, sass_integer(offset));
}

/* shape declarator {"," declarator} */
static bool parse_declarations(struct assembler *assembler, bool (*add)(struct assembler *, const struct declaration *))
{
    struct declaration declaration;
    bool sound = parse_shape(&assembler->scanner, &declaration);
    do
        sound = sound && parse_declarator(&assembler->scanner, &declaration) && add(assembler, &declaration);
    while (sound && scan_accept(&assembler->scanner, ','));
    return sound;
}

bool asm_parse_parameters(struct assembler *assembler, unsigned unused)
{
    (void)unused;
    return parse_declarations(assembler, add_parameter);
}

bool asm_parse_shared(struct assembler *assembler, unsigned unused)
{
    (void)unused;
    return parse_declarations(assembler, add_shared);
}

bool asm_parse_addresses(struct assembler *assembler, unsigned unused)
{
    (void)unused;
    if (assembler->cubin->functions.count)
        return scan_fail(&assembler->scanner, assembler->scanner.at, ".addresses must come before the first function");
    const struct element *type = expect_type(&assembler->scanner);
    return type && parse_list(assembler, type, &assembler->addresses, &assembler->cubin->addresses);
}

bool asm_parse_table(struct assembler *assembler)
{
    const struct element *type = expect_type(&assembler->scanner);
    return type && parse_contents(assembler, type, 0, CUBIN_BANK_BYTES, &assembler->function->table);
}
