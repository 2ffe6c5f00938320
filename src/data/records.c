#include "data/records.h"

#include <string.h>

struct records records_open(const char *text, size_t size, char delimiter)
{
    return (struct records){.next = text, .end = text + size, .line_start = text, .line = 1, .delimiter = delimiter};
}

static bool is_padding(const struct records *records, char c)
{
    return c == ' ' || (c == '\t' && records->delimiter != '\t');
}

static bool ends_cell(const struct records *records, const char *at)
{
    return at == records->end || *at == '\n' || *at == records->delimiter || (records->delimiter == ' ' && *at == '\t');
}

static const char *skip_padding(const struct records *records, const char *at)
{
    while (at < records->end && is_padding(records, *at))
        at++;
    return at;
}

/* From the opening quote. Gives the closing one, or NULL. */
static const char *skip_quoted(struct records *records, const char *at)
{
    for (at++; at < records->end; at++) {
        if (*at == '"' && (at + 1 == records->end || *++at != '"'))
            return *at == '"' ? at : at - 1;
        if (*at == '\n') {
            records->line++;
            records->line_start = at + 1;
        }
    }
    return NULL;
}

/* Leaves `next` on what ends the cell. */
static ptxl_status read_cell(struct records *records, struct cell *cell, struct diagnostic *diagnostic)
{
    const char *start = skip_padding(records, records->next), *at, *end;
    *cell = (struct cell){.line = records->line, .column = (uint32_t)(start - records->line_start) + 1};
    bool is_quoted = start < records->end && *start == '"';
    const char *closing = is_quoted ? skip_quoted(records, start) : NULL;
    if (is_quoted && !closing)
        return fail_at(diagnostic, PTXL_ERROR_INPUT, cell->line, cell->column, "this quote is never closed");
    for (at = closing ? closing : start; !ends_cell(records, at);)
        at++;
    records->next = end = at;
    if (closing && skip_padding(records, closing + 1) >= at) {
        start = skip_padding(records, start + 1);
        end = closing;
    }
    while (end > start && is_padding(records, end[-1]))
        end--;
    cell->text = start;
    cell->length = (uint32_t)(end - start);
    return PTXL_OK;
}

static ptxl_status read_record(struct records *records, struct diagnostic *diagnostic)
{
    records->is_comment = records->end - records->next > 1 && memcmp(records->next, "# ", 2) == 0;
    records->next += records->is_comment;
    for (bool goes_on = true; goes_on; records->next += records->next < records->end) {
        struct cell cell;
        if (read_cell(records, &cell, diagnostic))
            return diagnostic->status;
        if (!ARRAY_PUSH(&records->cells, cell))
            return fail_memory(diagnostic);
        goes_on = records->next < records->end && *records->next != '\n';
    }
    records->line++;
    records->line_start = records->next;
    while (records->cells.count && !records->cells.items[records->cells.count - 1].length)
        records->cells.count--;
    return PTXL_OK;
}

ptxl_status records_advance(struct records *records, struct diagnostic *diagnostic)
{
    records->cells.count = 0;
    for (unsigned read = 0; !records->cells.count && records->next < records->end; read++) {
        records->follows_gap = read > 0;
        if (read_record(records, diagnostic))
            return diagnostic->status;
    }
    return PTXL_OK;
}
