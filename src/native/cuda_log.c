/* Reading a CUDA compiler's log. NVIDIA's front end writes
 *     file(12): error: what
 *                 more about it
 *       the source line
 *           ^
 * and the host's preprocessor writes "file:12:5: fatal error: what". */
#include "base/text.h"
#include "native/cuda_parts.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct line {
    const char *start;
    const char *end;
};

static struct line line_at(const char *start)
{
    return (struct line){start, start + strcspn(start, "\n")};
}

static struct line next_line(struct line line)
{
    return line_at(line.end + (*line.end == '\n'));
}

/* Gives the colon that ends the place, if the line reports an error. */
static const char *find_error(struct line line)
{
    static const char *const marks[] = {": error", ": fatal error", ": catastrophic error"};
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++) {
        const char *mark = memmem(line.start, (size_t)(line.end - line.start), marks[i], strlen(marks[i]));
        if (mark)
            return mark;
    }
    return NULL;
}

/* Takes `before` and a number off the end of the place, or gives 0. */
static uint32_t take_number(struct line *place, char before)
{
    const char *digits = place->end;
    while (digits > place->start && isdigit((unsigned char)digits[-1]))
        digits--;
    if (digits == place->end || digits == place->start || digits[-1] != before)
        return 0;
    place->end = digits - 1;
    return (uint32_t)strtoul(digits, NULL, 10);
}

static bool is_in_word(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_';
}

/* A whole word, or else one byte. */
static size_t token_length(const char *at)
{
    size_t length = 1;
    while (is_in_word(*at) && is_in_word(at[length]))
        length++;
    return length;
}

static bool is_token(const char *at, const char *token)
{
    return token_length(at) == strlen(token) && begins_with(at, token);
}

static void note_token(struct line shown, size_t caret, struct cuda_attempt *attempt)
{
    if (caret >= (size_t)(shown.end - shown.start))
        return;
    const char *token = shown.start + caret;
    snprintf(attempt->token, sizeof attempt->token, "%.*s", (int)token_length(token), token);
    for (const char *at = shown.start; at < token; at += token_length(at))
        attempt->earlier_tokens += is_token(at, attempt->token);
}

void cuda_find_column(struct cuda_attempt *attempt, const struct text *source)
{
    struct line line = line_at(source->bytes);
    for (uint32_t number = 1; number < attempt->diagnostic.line && *line.start; number++)
        line = next_line(line);
    unsigned seen = 0;
    for (const char *at = line.start; at < line.end && seen <= attempt->earlier_tokens; at += token_length(at)) {
        if (is_token(at, attempt->token)) {
            attempt->diagnostic.column = (uint32_t)(at - line.start) + 1;
            seen++;
        }
    }
}

/* Appends the lines between the error and its source line, and notes what the caret stands under. */
static void read_details(struct line error, struct text *message, struct cuda_attempt *attempt)
{
    struct line previous = error;
    for (struct line line = next_line(error); *line.start == ' '; previous = line, line = next_line(line)) {
        size_t indent = strspn(line.start, " \t");
        if (line.start[indent] == '^') {
            note_token(previous, indent, attempt);
            return;
        }
        if (previous.start != error.start) {
            const char *words = previous.start + strspn(previous.start, " ");
            text_format(message, "; %.*s", (int)(previous.end - words), words);
        }
    }
}

static ptxl_status explain_error(struct line error, const char *mark, struct cuda_attempt *attempt)
{
    const char *reason = memmem(mark + 1, (size_t)(error.end - mark - 1), ": ", 2);
    reason = reason ? reason + 2 : mark + 2;
    struct text message = {0};
    text_append(&message, reason, (size_t)(error.end - reason));

    struct line place = {error.start, mark};
    uint32_t line;
    uint32_t column = 0;
    if (place.end > place.start && place.end[-1] == ')') {
        place.end--;
        line = take_number(&place, '(');
        read_details(error, &message, attempt);
    } else {
        uint32_t last = take_number(&place, ':');
        line = take_number(&place, ':');
        column = line ? last : 0;
        line = line ? line : last;
    }
    if (line)
        path_format(attempt->file, "%.*s", (int)(place.end - place.start), place.start);
    if (message.failed)
        fail_memory(&attempt->diagnostic);
    else
        fail_at(&attempt->diagnostic, PTXL_ERROR_INPUT, line, column, "%s", message.bytes);
    text_release(&message);
    return attempt->diagnostic.status;
}

ptxl_status cuda_explain(const char *compiler, const char *log, struct cuda_attempt *attempt)
{
    for (struct line line = line_at(log); *line.start; line = next_line(line)) {
        const char *mark = *line.start == ' ' ? NULL : find_error(line);
        if (mark)
            return explain_error(line, mark, attempt);
    }
    size_t length = strlen(log);
    while (length && log[length - 1] == '\n')
        length--;
    return fail(&attempt->diagnostic, PTXL_ERROR_TOOL, "%s failed%s%.*s", compiler, length ? ": " : "", (int)length,
                log);
}
