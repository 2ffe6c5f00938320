/* The tables that are built in. Another chip needs a file in tables/ and a row here. */
#include "base/numbers.h"
#include "sass/table_reader.h"

#include <pthread.h>
#include <stdatomic.h>

#define EMBED(name)                                                                                      \
    __asm__(".pushsection .rodata\n" #name "_begin: .incbin \"" SASS_TABLES "/" #name ".table\"\n" #name \
            "_end:\n.popsection");                                                                       \
    extern const char name##_begin[] __attribute__((visibility("hidden"))),                              \
        name##_end[] __attribute__((visibility("hidden")))

EMBED(sm_90);

static struct table {
    unsigned sm;
    const char *begin, *end;
    struct arena arena;
    _Atomic(const struct sass_architecture *) loaded;
} tables[] = {
    {.sm = 90, .begin = sm_90_begin, .end = sm_90_end},
};

static void load(struct table *table, struct diagnostic *diagnostic)
{
    struct sass_architecture *architecture = ARENA_NEW(&table->arena, struct sass_architecture, 1);
    if (!architecture) {
        fail_memory(diagnostic);
        return;
    }
    architecture->sm = table->sm;
    if (sass_table_read(table->begin, (size_t)(table->end - table->begin), &table->arena, architecture, diagnostic))
        arena_release(&table->arena);
    else
        table->loaded = architecture;
}

const struct sass_architecture *sass_architecture_find(unsigned sm, struct diagnostic *diagnostic)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    for (struct table *table = tables; table < tables + COUNT_OF(tables); table++) {
        if (table->sm != sm)
            continue;
        if (!table->loaded) {
            pthread_mutex_lock(&lock);
            if (!table->loaded)
                load(table, diagnostic);
            pthread_mutex_unlock(&lock);
        }
        return table->loaded;
    }
    fail(diagnostic, PTXL_ERROR_INPUT, "the encodings of sm_%u are not known; only those of sm_90 and sm_90a are", sm);
    return NULL;
}

unsigned sass_form_count(const struct sass_architecture *architecture)
{
    return architecture->form_count;
}

const struct sass_form *sass_form_at(const struct sass_architecture *architecture, unsigned index)
{
    return &architecture->forms[index];
}

const char *sass_form_mnemonic(const struct sass_form *form)
{
    return form->mnemonic;
}
