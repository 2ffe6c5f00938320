#include "data/layout.h"

#include "data/numeral.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { SAMPLED_RECORDS = 100 };

struct sampled {
    uint32_t line, cells, numbers, names;
    bool follows_gap, is_comment;
};

struct sample {
    char delimiter;
    struct sampled records[SAMPLED_RECORDS];
    size_t count;
    uint32_t width; /* The commonest among records that have a number. */
    size_t votes;   /* The records that have it. */
};

static bool is_number(struct cell cell)
{
    double value;
    return numeral_read(cell.text, cell.length, STYLE_POINT, &value) ||
           numeral_read(cell.text, cell.length, STYLE_COMMA, &value);
}

static bool is_name(struct cell cell)
{
    bool plain = cell.length && !isdigit((unsigned char)*cell.text);
    for (uint32_t i = 0; i < cell.length; i++)
        plain &= isalnum((unsigned char)cell.text[i]) || cell.text[i] == '_' || cell.text[i] & 0x80;
    return plain;
}

static void count_votes(struct sample *sample)
{
    for (const struct sampled *record = sample->records; record < sample->records + sample->count; record++) {
        size_t votes = 0;
        for (size_t i = 0; record->numbers && !record->is_comment && i < sample->count; i++)
            votes += sample->records[i].cells == record->cells;
        if (votes > sample->votes || (votes && votes == sample->votes && record->cells > sample->width)) {
            sample->votes = votes;
            sample->width = record->cells;
        }
    }
}

/* False if memory ran out. Bad quotes only end the sample: with the right delimiter they are reported later. */
static bool take_sample(const char *text, size_t size, char delimiter, struct sample *sample)
{
    struct records records = records_open(text, size, delimiter);
    struct diagnostic diagnostic = {0};
    *sample = (struct sample){.delimiter = delimiter};
    while (sample->count < SAMPLED_RECORDS && !records_advance(&records, &diagnostic) && records.cells.count) {
        struct sampled *record = &sample->records[sample->count++];
        *record = (struct sampled){records.cells.items[0].line, records.cells.count, 0, 0,
                                   records.follows_gap,         records.is_comment};
        for (uint32_t i = 0; i < records.cells.count; i++) {
            record->numbers += is_number(records.cells.items[i]);
            record->names += is_name(records.cells.items[i]) || (i == 0 && !records.cells.items[i].length);
        }
    }
    free(records.cells.items);
    count_votes(sample);
    return diagnostic.status != PTXL_ERROR_MEMORY;
}

/* Of two rows of words above the numbers, the header is the one made of plain names, or the one after a blank line.
 * *rival is set if neither tells them apart. */
static const struct sampled *find_header(const struct sample *sample, const struct sampled **rival)
{
    const struct sampled *header = NULL, *mixed = NULL;
    *rival = NULL;
    for (const struct sampled *record = sample->records; record < sample->records + sample->count; record++) {
        if (record->cells < sample->width || (record->is_comment && record->numbers))
            continue;
        if (record->numbers && (header || record->numbers == record->cells))
            break;
        if (record->numbers) {
            mixed = mixed ? mixed : record;
            continue;
        }
        bool is_plain = record->names == record->cells, was_plain = header && header->names == header->cells;
        if (!header || header->is_comment || record->follows_gap || is_plain > was_plain ||
            (record->cells == sample->width && header->cells != sample->width)) {
            header = record;
            *rival = NULL;
        } else if (is_plain == was_plain && !record->is_comment) {
            *rival = record;
        }
    }
    return header ? header : mixed;
}

static const struct sampled *first_uncommented(const struct sample *sample)
{
    const struct sampled *record = sample->records;
    while (record + 1 < sample->records + sample->count && record->is_comment)
        record++;
    return record;
}

/* "x\n1,5\n2,5" is one column with decimal commas, since nothing names a second. */
static bool is_plausible(const struct sample *sample)
{
    const struct sampled *rival, *first = first_uncommented(sample);
    return sample->width > 1 && (find_header(sample, &rival) || first->numbers == first->cells);
}

static bool choose_delimiter(const char *text, size_t size, struct sample *best)
{
    /* Excel's own way of saying it. */
    if (size > 5 && memcmp(text, "sep=", 4) == 0 && text[5] == '\n')
        return take_sample(text, size, text[4], best);
    *best = (struct sample){0};
    for (const char *delimiter = "\t;|, "; *delimiter && !(*delimiter == ' ' && best->votes); delimiter++) {
        struct sample sample;
        if (!take_sample(text, size, *delimiter, &sample))
            return false;
        if (sample.votes > best->votes && is_plausible(&sample))
            *best = sample;
    }
    return best->votes || take_sample(text, size, '\0', best);
}

/* With no numbers to go by, the first delimiter that the first line has. */
static char guess_delimiter(const char *text, size_t size)
{
    const char *newline = memchr(text, '\n', size), *delimiter = "\t;|,";
    while (*delimiter && !memchr(text, *delimiter, newline ? (size_t)(newline - text) : size))
        delimiter++;
    return *delimiter;
}

ptxl_status layout_detect(const char *text, size_t size, struct table_layout *layout, struct diagnostic *diagnostic)
{
    struct sample sample;
    if (!choose_delimiter(text, size, &sample))
        return fail_memory(diagnostic);
    if (!sample.votes) {
        *layout = (struct table_layout){guess_delimiter(text, size), 1, true};
        return PTXL_OK;
    }
    const struct sampled *rival, *header = find_header(&sample, &rival);
    if (rival)
        return fail_at(diagnostic, PTXL_ERROR_INPUT, header->line, 1,
                       "either this line or line %u could name the columns; delete the other, or begin it with '# '",
                       rival->line);
    *layout =
        (struct table_layout){sample.delimiter, (header ? header : first_uncommented(&sample))->line, header != NULL};
    return PTXL_OK;
}
