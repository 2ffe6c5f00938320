#include "inject/outline.h"

#include <stdio.h>
#include <stdlib.h>

static const char *token_end(const char *at, const char *end)
{
    char first = *at++;
    if (first == '"') {
        while (at < end && *at != '"' && *at != '\n')
            at++;
        return at + (at < end && *at == '"');
    }
    bool is_number = is_class(first, CHARACTER_DIGIT);
    if (first == '.' || is_class(first, CHARACTER_WORD | CHARACTER_START))
        while (at < end && (is_class(*at, CHARACTER_WORD) || (is_number && *at == '.')))
            at++;
    return at;
}

bool tokens_next(struct tokens *tokens)
{
    const char *at = tokens->cursor, *next;
    tokens->before = tokens->token.length ? *tokens->token.start : '\0';
    for (; at < tokens->end; at = next) {
        next = at + 1;
        if (*at == '\n')
            tokens->line++;
        else if (is_class(*at, CHARACTER_BLANK))
            continue;
        else if ((*at != '/' && *at != '#') || (next = lexer_skip_comment(at, tokens->end, &tokens->line)) == at)
            break;
    }
    tokens->cursor = at < tokens->end ? token_end(at, tokens->end) : at;
    tokens->token = span_between(at, tokens->cursor);
    return tokens->token.length;
}

/* The first character of the next token. */
static char peek(struct tokens tokens)
{
    return tokens_next(&tokens) ? *tokens.token.start : '\0';
}

bool tokens_at_symbol(const struct tokens *tokens)
{
    if (!is_class(*tokens->token.start, CHARACTER_START) || *tokens->cursor == '.')
        return false;
    return !tokens->before || !strchr(";{}:", tokens->before) || strchr(":,}", peek(*tokens));
}

static void skip_numbers(struct tokens *tokens)
{
    while (is_class(peek(*tokens), CHARACTER_DIGIT) || peek(*tokens) == '+')
        tokens_next(tokens);
}

void tokens_skip_location(struct tokens *tokens)
{
    for (skip_numbers(tokens); peek(*tokens) == ','; skip_numbers(tokens)) {
        tokens_next(tokens);
        tokens_next(tokens);
        if (span_is(tokens->token, "function_name"))
            tokens_next(tokens);
    }
}

/* `count` tokens, and then one more after each comma. */
static void skip_list(struct tokens *tokens, int count)
{
    for (; count > 0; count = peek(*tokens) == ',' ? 2 : 0)
        while (count--)
            tokens_next(tokens);
}

static void read_target(struct outline *outline, struct tokens *tokens)
{
    do {
        char word[16];
        struct diagnostic ignored;
        tokens_next(tokens);
        snprintf(word, sizeof word, "%.*s", SPAN(tokens->token));
        architecture_parse(word, &outline->target, &ignored);
    } while (peek(*tokens) == ',' && tokens_next(tokens));
}

/* Reads a directive that ends with no semicolon. False if it is some other statement. */
static bool read_directive(struct outline *outline, struct tokens *tokens, struct item *item)
{
    if (span_is(tokens->token, ".version")) {
        char *dot;
        tokens_next(tokens);
        unsigned long major = strtoul(tokens->token.start, &dot, 10);
        outline->version = (uint32_t)(major * 10 + (*dot == '.' ? strtoul(dot + 1, NULL, 10) : 0));
        item->kind = ITEM_VERSION;
    } else if (span_is(tokens->token, ".target")) {
        read_target(outline, tokens);
        item->kind = ITEM_TARGET;
    } else if (span_is(tokens->token, ".address_size")) {
        tokens_next(tokens);
    } else if (span_is(tokens->token, ".file")) {
        skip_list(tokens, 2);
    } else if (*tokens->token.start == '@') {
        const char *newline = memchr(tokens->cursor, '\n', (size_t)(tokens->end - tokens->cursor));
        tokens->cursor = newline ? newline : tokens->end;
    } else {
        return false;
    }
    return true;
}

static bool is_any(struct span token, const char *const *words)
{
    while (*words && !span_is(token, *words))
        words++;
    return *words;
}

#define IS_ANY(token, ...) is_any(token, (const char *const[]){__VA_ARGS__, NULL})

static enum item_kind kind_of(struct span directive)
{
    if (span_is(directive, ".entry"))
        return ITEM_KERNEL;
    if (IS_ANY(directive, ".func", ".alias"))
        return ITEM_FUNCTION;
    if (span_is(directive, ".section"))
        return ITEM_DEBUG;
    bool is_variable =
        IS_ANY(directive, ".global", ".const", ".shared", ".local", ".texref", ".samplerref", ".surfref", ".tex");
    return is_variable ? ITEM_VARIABLE : ITEM_OTHER;
}

static bool add_name(struct outline *outline, struct item *item, struct span name)
{
    uint32_t known = IR_NO_INDEX, index = outline->items.count;
    name_table_find(&outline->names, name.start, name.length, &known);
    if (!item->name) {
        item->name_at = name.start;
        item->next = known;
        if (!(item->name = arena_copy(&outline->arena, name.start, name.length)))
            return false;
    }
    if (known >= index || (!outline->items.items[known].body && !item->is_extern))
        return name_table_set(&outline->names, name.start, name.length, index);
    if (item->name_at == name.start) {
        item->next = outline->items.items[known].next;
        outline->items.items[known].next = index;
    }
    return true;
}

static bool read_statement(struct outline *outline, struct tokens *tokens, struct item *item)
{
    for (; IS_ANY(tokens->token, ".visible", ".weak", ".extern", ".common"); tokens_next(tokens))
        item->is_extern |= span_is(tokens->token, ".extern");
    item->bare = tokens->token.start;
    item->kind = kind_of(tokens->token);
    item->is_shared = span_is(tokens->token, ".shared");
    bool is_variable = item->kind == ITEM_VARIABLE, in_pragma = false;
    bool is_named = is_variable || item->kind == ITEM_FUNCTION || item->kind == ITEM_KERNEL;
    for (int depth = 0; tokens->token.length; tokens_next(tokens)) {
        char first = *tokens->token.start;
        if (!depth && !item->body && first == (is_variable ? '=' : '{'))
            item->body = tokens->token.start;
        depth += (first == '{' || first == '(') - (first == '}' || first == ')');
        if (depth > 0)
            continue;
        if (first == ';' ? !in_pragma : first == '}' && !is_variable)
            break;
        in_pragma = first != ';' && (in_pragma || (item->name && span_is(tokens->token, ".pragma")));
        bool declares = is_named && (!item->name || (is_variable && tokens->before == ','));
        if (declares && is_class(first, CHARACTER_START) && !add_name(outline, item, tokens->token))
            return false;
    }
    return true;
}

bool outline_read(const struct text *ptx, struct outline *outline)
{
    *outline = (struct outline){.text = {ptx->bytes ? ptx->bytes : "", (uint32_t)ptx->size}};
    for (struct tokens tokens = tokens_of(outline->text); tokens_next(&tokens);) {
        const char *start = tokens.token.start;
        struct item item = {.bare = start, .line = tokens.line, .next = IR_NO_INDEX};
        if (!ARRAY_RESERVE(&outline->items, 1) ||
            (!read_directive(outline, &tokens, &item) && !read_statement(outline, &tokens, &item)))
            return false;
        item.text = span_between(start, tokens.cursor);
        outline->items.items[outline->items.count++] = item;
    }
    return !ptx->failed;
}

void outline_release(struct outline *outline)
{
    free(outline->items.items);
    name_table_release(&outline->names);
    arena_release(&outline->arena);
    *outline = (struct outline){0};
}

const struct item *outline_find(const struct outline *outline, struct span name)
{
    uint32_t index;
    return name_table_find(&outline->names, name.start, name.length, &index) ? &outline->items.items[index] : NULL;
}

const char *outline_kernel_name(const void *outline, uint32_t index)
{
    const struct item *item = &((const struct outline *)outline)->items.items[index];
    return item_is_defined_kernel(item) ? item->name : NULL;
}

bool *outline_reach(const struct outline *outline, const struct item *kernel)
{
    const struct item *items = outline->items.items;
    bool *reached = calloc(outline->items.count, sizeof *reached);
    uint32_t *pending = calloc(outline->items.count, sizeof *pending), count = 0;
    if (!reached || !pending) {
        free(reached);
        free(pending);
        return NULL;
    }
    reached[pending[count++] = (uint32_t)(kernel - items)] = true;
    while (count) {
        for (struct tokens tokens = tokens_of(items[pending[--count]].text); tokens_next(&tokens);) {
            const struct item *named = tokens_at_symbol(&tokens) ? outline_find(outline, tokens.token) : NULL;
            for (uint32_t i = named ? (uint32_t)(named - items) : IR_NO_INDEX; i != IR_NO_INDEX && !reached[i];
                 i = items[i].next)
                reached[pending[count++] = i] = true;
        }
    }
    free(pending);
    return reached;
}

void outline_put_header(const struct outline *outline, struct text *text)
{
    text_format(text, ".version %u.%u\n.target sm_%u%.1s\n.address_size 64\n", outline->version / 10,
                outline->version % 10, outline->target.sm, &outline->target.suffix);
}

/* A line that held only a `.loc` goes with it. */
static void put_without_locations(struct span source, struct text *text)
{
    const char *done = source.start;
    for (struct tokens tokens = tokens_of(source); tokens_next(&tokens);) {
        if (!span_is(tokens.token, ".loc"))
            continue;
        const char *start = tokens.token.start;
        while (start > done && is_class(start[-1], CHARACTER_BLANK))
            start--;
        tokens_skip_location(&tokens);
        text_append(text, done, (size_t)(start - done));
        done = tokens.cursor + (start[-1] == '\n' && *tokens.cursor == '\n');
    }
    text_append(text, done, (size_t)(source.start + source.length - done));
}

void outline_extract(const struct outline *outline, const struct item *kernel, struct text *text)
{
    bool *reached = outline_reach(outline, kernel);
    text->failed |= !reached;
    outline_put_header(outline, text);
    for (uint32_t i = 0; reached && i < outline->items.count; i++) {
        if (!reached[i])
            continue;
        text_put(text, "\n");
        put_without_locations(outline->items.items[i].text, text);
        text_put(text, "\n");
    }
    free(reached);
}

void put_line_mark(const char *path, struct text *text)
{
    text_put(text, "#line 1 \"");
    for (const char *at = path; *at; at++)
        text_append(text, *at < ' ' || *at > '~' || *at == '"' || *at == '\\' ? "?" : at, 1);
    text_put(text, "\"\n");
}

bool ptx_mentions_sass(const struct text *source)
{
    if (!memmem(source->bytes, source->size, "sass", strlen("sass")))
        return false;
    bool after_word = false;
    for (struct tokens tokens = tokens_of((struct span){source->bytes, (uint32_t)source->size});
         tokens_next(&tokens);) {
        if (after_word && *tokens.token.start == '{')
            return true;
        after_word = span_is(tokens.token, "sass");
    }
    return false;
}
