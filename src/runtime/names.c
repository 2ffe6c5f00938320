#include "runtime/names.h"

#include "base/suggest.h"
#include "base/text.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { NAMES_SHOWN = 8 };

/* Written once. It stays NULL on a machine with no C++ library, where names must be given as they stand. */
static char *(*demangler)(const char *name, char *buffer, size_t *size, int *status);
static pthread_once_t demangler_once = PTHREAD_ONCE_INIT;

static void load_demangler(void)
{
    void *library = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_LOCAL);
    void *address = library ? dlsym(library, "__cxa_demangle") : NULL;
    memcpy(&demangler, &address, sizeof address);
}

static const char *after_return_type(const char *name)
{
    return strncmp(name, "void ", 5) == 0 ? name + 5 : name;
}

/* With -rdc=true, nvcc puts "__nv_static_N_", N characters and "_" before a name that has internal linkage. */
static const char *after_static_prefix(const char *name)
{
    static const char prefix[] = "__nv_static_";
    if (!begins_with(name, prefix))
        return name;
    char *end;
    size_t length = strtoul(name + strlen(prefix), &end, 10);
    return *end == '_' && length < strlen(end) && end[length + 1] == '_' ? end + length + 2 : name;
}

char *name_demangle(const char *symbol)
{
    const char *name = after_static_prefix(symbol);
    if (strncmp(name, "_Z", 2) != 0)
        return name == symbol ? NULL : strdup(name);
    pthread_once(&demangler_once, load_demangler);
    int status;
    char *demangled = demangler ? demangler(name, NULL, NULL, &status) : NULL;
    const char *start = demangled ? after_return_type(demangled) : NULL;
    if (start)
        memmove(demangled, start, strlen(start) + 1);
    return demangled;
}

/* The length of `name` without the bracketed group that ends it, if one does. */
static size_t without_group(const char *name, size_t length, char open, char close)
{
    if (!length || name[length - 1] != close)
        return length;
    for (size_t i = length, depth = 0; i--;) {
        depth += (size_t)(name[i] == close) - (name[i] == open);
        if (!depth)
            return i;
    }
    return length;
}

static size_t bare_length(const char *name)
{
    return without_group(name, without_group(name, strlen(name), '(', ')'), '<', '>');
}

/* In rising order of merit. */
enum match { MATCH_NONE, MATCH_WITHOUT_NAMESPACE, MATCH_QUALIFIED };

/* Compares from the end, and spaces do not count. */
static enum match match_ending(const char *name, size_t length, const char *wanted)
{
    for (size_t left = strlen(wanted); left--;) {
        if (wanted[left] == ' ')
            continue;
        while (length && name[length - 1] == ' ')
            length--;
        if (!length || name[--length] != wanted[left])
            return MATCH_NONE;
    }
    return !length ? MATCH_QUALIFIED : name[length - 1] == ':' ? MATCH_WITHOUT_NAMESPACE : MATCH_NONE;
}

static enum match match_name(const char *name, const char *wanted)
{
    size_t lengths[] = {strlen(name), without_group(name, strlen(name), '(', ')'), bare_length(name)};
    enum match match = MATCH_NONE;
    for (size_t i = 0; i < 3 && !match; i++)
        match = match_ending(name, lengths[i], wanted);
    return match;
}

bool name_means(const char *wanted, const char *symbol)
{
    char *demangled = name_demangle(symbol);
    bool means = strcmp(wanted, symbol) == 0 || strcmp(wanted, after_static_prefix(symbol)) == 0 ||
                 (demangled && match_name(demangled, after_return_type(wanted)));
    free(demangled);
    return means;
}

struct shortlist {
    uint32_t count;
    uint32_t first;
    struct text names;
};

static void shortlist_add(struct shortlist *list, uint32_t index, const char *name)
{
    if (list->count == 0)
        list->first = index;
    if (list->count < NAMES_SHOWN)
        text_format(&list->names, "%s%.200s", list->count ? ", " : "", name);
    else if (list->count == NAMES_SHOWN)
        text_put(&list->names, ", ...");
    list->count++;
}

struct search {
    struct shortlist by_match[MATCH_QUALIFIED + 1];
    struct suggestion suggestion;
};

static void consider(struct search *search, const char *wanted, uint32_t index, const char *name)
{
    char *demangled = name_demangle(name);
    const char *shown = demangled ? demangled : name;
    bool is_exact = !wanted || strcmp(wanted, after_static_prefix(name)) == 0;
    shortlist_add(&search->by_match[is_exact ? MATCH_QUALIFIED : match_name(shown, after_return_type(wanted))], index,
                  shown);
    if (wanted) {
        size_t length = bare_length(shown);
        const char *colon = memrchr(shown, ':', length);
        suggestion_offer(&search->suggestion, shown, length);
        if (colon)
            suggestion_offer(&search->suggestion, colon + 1, length - (size_t)(colon + 1 - shown));
        suggestion_offer(&search->suggestion, name, strlen(name));
    }
    free(demangled);
}

static ptxl_status conclude(struct search *search, const char *noun, const char *wanted, uint32_t *index,
                            struct diagnostic *diagnostic)
{
    enum match match = MATCH_QUALIFIED;
    while (match && !search->by_match[match].count)
        match--;
    const struct shortlist *found = &search->by_match[match];
    *index = found->first;
    if (match && found->count == 1)
        return PTXL_OK;
    if (found->names.failed)
        return fail_memory(diagnostic);
    if (!found->count && !wanted)
        return fail(diagnostic, PTXL_ERROR_NOT_FOUND, "the module has no %ss", noun);
    if (!found->count)
        return fail(diagnostic, PTXL_ERROR_NOT_FOUND, "there is no %s '%s': the module has no %ss", noun, wanted, noun);
    if (!wanted)
        return fail(diagnostic, PTXL_ERROR_NOT_FOUND, "the module has %u %ss, so name one: %s", found->count, noun,
                    found->names.bytes);
    if (match)
        return fail(diagnostic, PTXL_ERROR_NOT_FOUND, "'%s' could be any of %u %ss: %s", wanted, found->count, noun,
                    found->names.bytes);
    if (search->suggestion.best[0])
        return fail(diagnostic, PTXL_ERROR_NOT_FOUND, "there is no %s '%s'%s", noun, wanted,
                    suggestion_phrase(&search->suggestion));
    return fail(diagnostic, PTXL_ERROR_NOT_FOUND, "there is no %s '%s'; the module has %s", noun, wanted,
                found->names.bytes);
}

ptxl_status name_find(const struct name_list *list, const char *wanted, uint32_t *index, struct diagnostic *diagnostic)
{
    /* The common cases need no demangler, which takes a millisecond to load. */
    for (*index = 0; *index < list->count; ++*index) {
        const char *name = list->name(list->user, *index);
        if (name && (wanted ? strcmp(name, wanted) == 0 : list->count == 1))
            return PTXL_OK;
    }
    struct search search = {.suggestion = suggestion_for(wanted, wanted ? strlen(wanted) : 0)};
    for (uint32_t i = 0; i < list->count; i++) {
        const char *name = list->name(list->user, i);
        if (name)
            consider(&search, wanted, i, name);
    }
    ptxl_status status = conclude(&search, list->noun, wanted, index, diagnostic);
    for (int match = 0; match <= MATCH_QUALIFIED; match++)
        text_release(&search.by_match[match].names);
    return status;
}
