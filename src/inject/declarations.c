#include "inject/declarations.h"

#include "base/file.h"
#include "ptx/ptx.h"
#include "runtime/names.h"

#include <stdio.h>
#include <stdlib.h>

#define KERNEL_MARK "__attribute__((global))"
#define BODY_MARK "// Only declared: "

struct declaration {
    struct span name;
    uint32_t commas;
    struct digest types; /* Of its name, and its parameters less theirs. */
    const char *end;     /* Its semicolon or its brace. */
    bool is_instance;    /* Template arguments follow the name. */
};

typedef ARRAY(struct declaration) declarations;

static bool is_type_word(struct span word)
{
    static const char *const words[] = {"bool", "char", "short", "int", "long", "float", "double", "unsigned", "const"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (span_is(word, words[i]))
            return true;
    return false;
}

/* From after the opening bracket to the closing one. */
static void read_parameters(struct tokens *tokens, struct declaration *declaration)
{
    struct span held = {0};
    unsigned words = 0;
    for (int depth = 1; depth && tokens_next(tokens);) {
        char first = *tokens->token.start;
        depth += (first == '(' || first == '<') - (first == ')' || first == '>');
        bool ends = !depth || (depth == 1 && (first == ',' || first == '='));
        bool is_name = ends && words > 1 && is_class(*held.start, CHARACTER_START) && !is_type_word(held);
        if (held.length && !is_name)
            digest_add(&declaration->types, held.start, held.length);
        declaration->commas += depth == 1 && first == ',';
        words = ends ? 0 : words + 1;
        held = tokens->token;
    }
}

static bool read_declaration(struct span rest, struct declaration *declaration)
{
    *declaration = (struct declaration){0};
    struct span word = {"", 0};
    int depth = 0, angles = 0;
    for (struct tokens tokens = tokens_of(rest); tokens_next(&tokens);) {
        char first = *tokens.token.start;
        if (!depth && (first == ';' || first == '{')) {
            declaration->end = tokens.token.start;
            return declaration->name.length;
        }
        if (first == '(' && !depth && !angles && !declaration->name.length && !span_is(word, "__attribute__")) {
            declaration->name = word;
            declaration->is_instance = tokens.before == '>';
            declaration->types = digest_of(word.start, word.length);
            read_parameters(&tokens, declaration);
            continue;
        }
        depth += (first == '(') - (first == ')');
        angles += depth || declaration->name.length ? 0 : (first == '<') - (first == '>');
        word = !depth && !angles && is_class(first, CHARACTER_START) ? tokens.token : word;
    }
    return false;
}

/* Without namespaces, template arguments or parameters. */
static struct span bare_name(const char *name)
{
    struct span last = {name, 0};
    for (struct tokens tokens = tokens_of(span_of(name)); tokens_next(&tokens) && *tokens.token.start != '<';) {
        if (*tokens.token.start == '(' && tokens.before && tokens.before != ':')
            break;
        last = is_class(*tokens.token.start, CHARACTER_START) ? tokens.token : last;
    }
    return last;
}

static bool list_declarations(const struct text *source, struct span name, declarations *found)
{
    const char *end = source->bytes + source->size;
    for (const char *at = source->bytes; (at = memmem(at, (size_t)(end - at), KERNEL_MARK, strlen(KERNEL_MARK)));) {
        struct declaration declaration;
        at += strlen(KERNEL_MARK);
        if (read_declaration(span_between(at, end), &declaration) && spans_equal(declaration.name, name) &&
            !declaration.is_instance && !ARRAY_PUSH(found, declaration))
            return false;
    }
    return true;
}

/* Types have many spellings, so any definition with as many parameters is taken to be this one's. */
static bool needs_body(const declarations *all, const struct declaration *candidate)
{
    FOR_EACH_ITEM (other, all)
        if (*other->end == '{' ? other->commas == candidate->commas
                               : other < candidate && digest_equal(other->types, candidate->types))
            return false;
    return true;
}

bool define_declared_kernels(const struct text *source, const char *kernel, const struct records *spared,
                             struct text *result)
{
    char *demangled = name_demangle(kernel);
    declarations found = {0};
    result->failed = !list_declarations(source, bare_name(demangled ? demangled : kernel), &found);
    const char *done = source->bytes;
    for (uint32_t i = 0; i < found.count; i++) {
        char key[DIGEST_TEXT_SIZE];
        digest_format(found.items[i].types, key);
        if (!needs_body(&found, &found.items[i]) || records_find(spared, SPARED_DECLARATION, key))
            continue;
        text_append(result, done, (size_t)(found.items[i].end - done));
        text_format(result, " { asm volatile(\"" BODY_MARK "%s\"); }", key);
        done = found.items[i].end + 1;
    }
    if (done != source->bytes)
        text_append(result, done, (size_t)(source->bytes + source->size - done));
    free(found.items);
    free(demangled);
    return done != source->bytes || result->failed;
}

bool is_only_declared(const struct item *kernel, char key[DIGEST_TEXT_SIZE])
{
    const char *mark = memmem(kernel->text.start, kernel->text.length, BODY_MARK, strlen(BODY_MARK));
    if (mark)
        snprintf(key, DIGEST_TEXT_SIZE, "%.*s", DIGEST_TEXT_SIZE - 1, mark + strlen(BODY_MARK));
    return mark;
}

static bool file_mentions(const char *quoted, const char *word)
{
    struct text path = {0}, contents = {0};
    ptx_unescape(quoted, &path);
    bool mentions = path.size && !file_read(path.bytes, PTX_MAX_BYTES, &contents) &&
                    memmem(contents.bytes, contents.size, word, strlen(word));
    text_release(&path);
    text_release(&contents);
    return mentions;
}

/* Line markers, `# 12 "file"`, name the files. */
bool sources_mention(const struct text *source, const char *word)
{
    struct name_table seen = {0};
    bool mentions = false;
    for (const char *line = source->bytes, *end; !mentions && (end = strchr(line, '\n')); line = end + 1) {
        const char *open = line[0] == '#' ? memchr(line, '"', (size_t)(end - line)) : NULL;
        const char *close = open ? memrchr(open + 1, '"', (size_t)(end - open - 1)) : NULL;
        size_t length = close ? (size_t)(close - open) : 0;
        if (!length || name_table_find(&seen, open, length, NULL) || memmem(open, length, "/include/c++/", 13))
            continue;
        name_table_set(&seen, open, length, 0);
        mentions = file_mentions(open + 1, word);
    }
    name_table_release(&seen);
    return mentions;
}
