#include "helpers.h"

#include "base/file.h"
#include "base/numbers.h"
#include "base/process.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BATCH_WORDS = 1 << 17, MOST_SHOWN = 20 };

const struct sass_architecture *sm_90(void)
{
    struct diagnostic diagnostic;
    const struct sass_architecture *architecture = sass_architecture_find(90, &diagnostic);
    if (!architecture)
        fail_msg("%s", diagnostic.message);
    return architecture;
}

void words_add(word_list *words, struct sass_word word)
{
    assert_true(ARRAY_PUSH(words, word));
}

bool round_trip(struct sass_word word, uint64_t address, struct text *text)
{
    struct sass_instruction decoded, parsed;
    if (!sass_decode(sm_90(), word, address, &decoded))
        return false;
    text->size = 0;
    sass_print(&decoded, NULL, text);
    assert_false(text->failed);

    struct diagnostic diagnostic;
    struct sass_word again;
    if (sass_parse(sm_90(), text->bytes, text->size, NULL, &parsed, &diagnostic))
        fail_msg("%s: %s", text->bytes, diagnostic.message);
    decoded.control.reuse = parsed.control.reuse;
    parsed.control = decoded.control;
    if (sass_encode(&parsed, address, &again, &diagnostic))
        fail_msg("%s: %s", text->bytes, diagnostic.message);
    if (again.low != word.low || again.high != word.high)
        fail_msg("%s came from %016" PRIx64 "%016" PRIx64 " but gives %016" PRIx64 "%016" PRIx64, text->bytes,
                 word.high, word.low, again.high, again.low);
    return true;
}

/* ---- nvdisasm ---- */

bool has_nvdisasm(void)
{
    bool found = access(NVDISASM, X_OK) == 0;
    if (!found)
        puts("skipped: nvdisasm is not installed; `tools/setup test` fetches it");
    return found;
}

static bool run_nvdisasm(const struct sass_word *words, size_t count, struct text *output)
{
    char path[] = P_tmpdir "/ptxlab-words-XXXXXX";
    int file = mkstemp(path), status;
    assert_int_equal(file_write_descriptor(file, words, count * sizeof *words), 0);
    file_close(file);
    struct command command = {0};
    COMMAND_ADD(&command, NVDISASM, "--no-dataflow", "--binary", "SM90a", path);
    output->size = 0;
    int error = process_capture(&command, output, &status);
    command_release(&command);
    unlink(path);
    assert_int_equal(error, 0);
    assert_non_null(output->bytes);
    return status == 0;
}

/* Points texts[i] into `output`, or leaves it NULL for a word that nvdisasm rejects. One such word hides all output, so
 * it is replaced for a second run. */
static void disassemble(const struct sass_word *words, size_t count, struct text *output, const char **texts)
{
    static const struct sass_word nop = {0x7918, 0x000fc00000000000};
    static const char marker[] = "at address 0x";
    word_list legal = {0};
    for (size_t i = 0; i < count; i++)
        words_add(&legal, words[i]);
    if (!run_nvdisasm(words, count, output)) {
        for (char *at = output->bytes; (at = strstr(at, marker));)
            legal.items[strtoul(at + strlen(marker), &at, 16) / SASS_WORD_SIZE % count] = nop;
        if (!run_nvdisasm(legal.items, count, output))
            fail_msg("%.500s", output->bytes);
    }
    for (char *rest = output->bytes, *line; (line = strsep(&rest, "\n"));) {
        char *comment = strstr(line, "/*"), *text;
        size_t index = comment ? strtoul(comment + 2, &text, 16) / SASS_WORD_SIZE : count;
        if (index < count && memcmp(&legal.items[index], &words[index], sizeof *words) == 0)
            texts[index] = text + 2;
    }
    free(legal.items);
}

/* Spaces do not count. Nor does what ptxlab adds where nvdisasm's text would lose bits: a NaN's payload, and an operand
 * at its default value. */
static bool texts_agree(const char *ours, const char *theirs)
{
    static const char *const defaults[] = {", PT", ", UPT", ", RZ"};
    for (;; ours++, theirs++) {
        if (*ours == '(')
            ours = strchr(ours, ')') + 1;
        for (size_t i = 0; i < COUNT_OF(defaults); i++)
            if (begins_with(ours, defaults[i]) && texts_agree(ours + strlen(defaults[i]), theirs))
                return true;
        ours += strspn(ours, " ");
        theirs += strspn(theirs, " ");
        if (!*ours || *ours != *theirs)
            return !*ours && *theirs == ';';
    }
}

size_t count_disagreements(const struct sass_word *words, size_t count)
{
    struct text output = {0}, ours = {0};
    size_t wrong = 0;
    for (size_t first = 0; first < count; first += BATCH_WORDS) {
        size_t size = MIN(count - first, (size_t)BATCH_WORDS);
        const char **theirs = calloc(size, sizeof *theirs);
        assert_non_null(theirs);
        disassemble(words + first, size, &output, theirs);
        for (size_t i = 0; i < size; i++) {
            struct sass_word word = words[first + i];
            if (!round_trip(word, i * SASS_WORD_SIZE, &ours) || (theirs[i] && texts_agree(ours.bytes, theirs[i])))
                continue;
            if (wrong++ < MOST_SHOWN)
                printf("%016" PRIx64 "%016" PRIx64 " is %s, but nvdisasm says %s\n", word.high, word.low, ours.bytes,
                       theirs[i] ? theirs[i] + strspn(theirs[i], " ") : "it is illegal");
        }
        free(theirs);
    }
    text_release(&output);
    text_release(&ours);
    return wrong;
}
