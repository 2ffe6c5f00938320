#include "inject/nvcc_words.h"

#include "base/file.h"
#include "base/numbers.h"
#include "inject/complain.h"

#include <stdlib.h>

bool nvcc_check_words(const char *const *words)
{
    for (; *words; words++)
        if (strstr(*words, "$(") || strchr(*words, '`'))
            return complain(NULL, "nvcc would have a shell run part of the argument '%s'; use one with no $( or `",
                            *words);
    return true;
}

static bool is_flag(const char *word, const char *flag)
{
    return begins_with(word, flag) && strchr("= \t\r\n\"", word[strlen(flag)]);
}

bool nvcc_has_flag(const char *const *words, const char *flag, const char *long_flag)
{
    while (*words && !is_flag(*words, flag) && !is_flag(*words, long_flag))
        words++;
    return *words;
}

static bool is_options_file(const char *word)
{
    return is_flag(word, "-optf") || is_flag(word, "--options-file");
}

static bool names_architecture(const char *text, int depth);

static bool file_names_architecture(const char *path, int depth)
{
    struct text contents = {0};
    bool names = depth && !file_read(path, SIZE_MAX, &contents) && names_architecture(contents.bytes, depth - 1);
    text_release(&contents);
    return names;
}

/* `text` is one argument, or several with blanks between them. */
static bool names_architecture(const char *text, int depth)
{
    static const char *const flags[] = {"-arch", "--gpu-architecture", "-gencode", "--generate-code",
                                        "-code", "--gpu-code"};
    static const char blanks[] = " \t\r\n\"";
    for (const char *word = text ? text : ""; *(word += strspn(word, blanks)); word += strcspn(word, blanks)) {
        char path[PATH_MAX];
        for (size_t i = 0; i < COUNT_OF(flags); i++)
            if (is_flag(word, flags[i]))
                return true;
        const char *value = word + strcspn(word, "= ");
        value += strspn(value, "= ");
        if (is_options_file(word) && path_format(path, "%.*s", (int)strcspn(value, blanks), value) &&
            file_names_architecture(path, depth))
            return true;
    }
    return false;
}

bool nvcc_has_architecture(const char *const *words)
{
    enum { MOST_NESTED_FILES = 8 };
    for (; *words; words++)
        if ((**words == '-' && names_architecture(*words, MOST_NESTED_FILES)) ||
            (is_options_file(*words) && words[1] && file_names_architecture(words[1], MOST_NESTED_FILES)))
            return true;
    return names_architecture(getenv("NVCC_PREPEND_FLAGS"), MOST_NESTED_FILES) ||
           names_architecture(getenv("NVCC_APPEND_FLAGS"), MOST_NESTED_FILES);
}
