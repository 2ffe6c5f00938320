#include "data/table.h"

#include "base/name_table.h"
#include "base/numbers.h"
#include "base/text.h"
#include "data/layout.h"
#include "data/numeral.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_COLUMNS = 65535, MOST_SUMMARY_ROWS = 4 };

/* What a column's numbers say about its decimal mark. */
struct evidence {
    unsigned styles;      /* Those that some number can only be in. */
    struct cell doubtful; /* The first that has a different value in each. */
};

struct reader {
    struct table *table;
    struct diagnostic *diagnostic;
    const char *text;
    size_t size;
    struct table_layout layout;
    struct evidence *evidence;
};

#define CELL(cell) (int)MIN((cell).length, 40), (cell).text

static ptxl_status add_columns(struct table *table, size_t count, struct diagnostic *diagnostic)
{
    table->columns = count;
    table->names = ARENA_NEW(&table->arena, const char *, count + 1);
    table->flaws = ARENA_NEW(&table->arena, struct table_flaw, count + 1);
    for (size_t i = 0; table->names && table->flaws && i < count; i++) {
        char name[24];
        if (!(table->names[i] = arena_copy(&table->arena, name, (size_t)snprintf(name, sizeof name, "x%zu", i))))
            return fail_memory(diagnostic);
    }
    return table->names && table->flaws ? PTXL_OK : fail_memory(diagnostic);
}

static ptxl_status add_rows(struct table *table, size_t count, struct diagnostic *diagnostic)
{
    table->rows = count;
    table->values = calloc(count + 1, MAX(table->columns, 1) * sizeof *table->values);
    return table->values ? PTXL_OK : fail_memory(diagnostic);
}

__attribute__((format(printf, 4, 5))) static ptxl_status note_flaw(struct reader *reader, size_t column,
                                                                   struct cell place, const char *format, ...)
{
    struct table_flaw *flaw = &reader->table->flaws[column];
    if (flaw->message)
        return PTXL_OK;
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    *flaw = (struct table_flaw){arena_copy(&reader->table->arena, message, strlen(message)), place.line, place.column};
    return flaw->message ? PTXL_OK : fail_memory(reader->diagnostic);
}

/* ---- The header ---- */

/* A column with no name, or with another's, is named for its place. */
static ptxl_status name_column(struct reader *reader, struct name_table *taken, uint32_t column, struct cell cell)
{
    struct text name = {0};
    for (uint32_t i = 0; i < cell.length;
         i += 1 + (cell.text[i] == '"' && i + 1 < cell.length && cell.text[i + 1] == '"'))
        text_append(&name, (unsigned char)cell.text[i] < ' ' ? " " : &cell.text[i], 1);
    uint32_t other;
    ptxl_status status = PTXL_OK;
    if (name.size && name_table_find(taken, name.bytes, name.size, &other))
        status = note_flaw(reader, other, cell, "columns %u and %u are both named '%.*s'; rename one", other + 1,
                           column + 1, CELL(cell));
    while (!name.failed && (!name.size || name_table_find(taken, name.bytes, name.size, NULL)))
        text_format(&name, "%scolumn%u", name.size ? "_" : "", column + 1);
    const char *copy = name.failed ? NULL : arena_copy(&reader->table->arena, name.bytes, name.size);
    if (!copy || !name_table_set(taken, copy, name.size, column))
        status = fail_memory(reader->diagnostic);
    reader->table->names[column] = copy;
    text_release(&name);
    return status;
}

static ptxl_status read_header(struct reader *reader, const struct records *records)
{
    struct name_table taken = {0};
    ptxl_status status = add_columns(reader->table, records->cells.count, reader->diagnostic);
    if (!status && !(reader->evidence = ARENA_NEW(&reader->table->arena, struct evidence, records->cells.count)))
        status = fail_memory(reader->diagnostic);
    for (uint32_t i = 0; !status && reader->layout.has_header && i < records->cells.count; i++)
        status = name_column(reader, &taken, i, records->cells.items[i]);
    name_table_release(&taken);
    return status;
}

/* ---- Two passes over the rows ---- */

typedef ptxl_status cell_visitor(struct reader *reader, size_t row, size_t column, struct cell cell);

static ptxl_status visit_row(struct reader *reader, const struct records *records, size_t row, cell_visitor *visit)
{
    const struct cell *cells = records->cells.items, *last = &cells[records->cells.count - 1];
    size_t columns = reader->table->columns;
    if (records->cells.count > columns)
        return fail_at(reader->diagnostic, PTXL_ERROR_INPUT, cells[columns].line, cells[columns].column,
                       "this row has %u cells, but the table has %zu columns%s", records->cells.count, columns,
                       reader->layout.delimiter == ',' ? "; a number with a comma in it needs quotes" : "");
    struct cell missing = {"", 0, last->line, last->column + last->length};
    ptxl_status status = PTXL_OK;
    for (size_t column = 0; column < columns && !status; column++)
        status = visit(reader, row, column, column < records->cells.count ? cells[column] : missing);
    return status;
}

/* Spreadsheets often end with a few such rows, and they would pass for data. Gives the label, or NULL. */
static const struct cell *summary_label(const struct records *records)
{
    static const char *const words[] = {"total", "totals", "grand total", "sum", "average", "mean"};
    const struct cell *label = records->cells.items;
    while (!label->length) /* A record's last cell is never empty. */
        label++;
    size_t length = label->length - (label->text[label->length - 1] == ':');
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strlen(words[i]) == length && strncasecmp(words[i], label->text, length) == 0)
            return label;
    return NULL;
}

static ptxl_status visit_rows(struct reader *reader, cell_visitor *visit, size_t *rows)
{
    struct records records = records_open(reader->text, reader->size, reader->layout.delimiter);
    struct cell summary = {0};
    size_t summary_row = 0;
    ptxl_status status;
    *rows = 0;
    while (!(status = records_advance(&records, reader->diagnostic)) && records.cells.count) {
        uint32_t line = records.cells.items[0].line;
        if (line < reader->layout.first_line)
            continue;
        if (!reader->table->names && (status = read_header(reader, &records)))
            break;
        bool is_header = *rows == 0 && reader->layout.has_header && line == reader->layout.first_line;
        if (is_header || records.is_comment)
            continue;
        const struct cell *label = summary_label(&records);
        if (label) {
            summary = *label;
            summary_row = *rows;
        }
        if ((status = visit_row(reader, &records, (*rows)++, visit)))
            break;
    }
    free(records.cells.items);
    if (status || !summary_row || *rows - summary_row > MOST_SUMMARY_ROWS)
        return status;
    return fail_at(reader->diagnostic, PTXL_ERROR_INPUT, summary.line, summary.column,
                   "'%.*s' may be data or a summary of the rows above; delete this row, or give it another label",
                   CELL(summary));
}

static ptxl_status weigh_cell(struct reader *reader, size_t row, size_t column, struct cell cell)
{
    (void)row;
    struct evidence *evidence = &reader->evidence[column];
    bool has_comma = memchr(cell.text, ',', cell.length);
    if (!has_comma && (evidence->styles & STYLE_POINT || !memchr(cell.text, '.', cell.length)))
        return PTXL_OK;
    double value;
    unsigned styles = (numeral_read(cell.text, cell.length, STYLE_POINT, &value) ? STYLE_POINT : 0) |
                      (numeral_read(cell.text, cell.length, STYLE_COMMA, &value) ? STYLE_COMMA : 0);
    if (styles != STYLE_EITHER)
        evidence->styles |= styles;
    else if (!evidence->doubtful.text ||
             (has_comma && !memchr(evidence->doubtful.text, ',', evidence->doubtful.length)))
        evidence->doubtful = cell;
    return PTXL_OK;
}

/* Where its own numbers leave it open, a column goes by the rest of the table. But a mark is taken to part thousands
 * only in the way of English spreadsheets, and on no evidence the decimal mark is a comma among semicolons and a point
 * anywhere else. */
static ptxl_status settle_style(struct reader *reader, size_t column, unsigned table_styles)
{
    struct evidence *evidence = &reader->evidence[column];
    struct cell cell = evidence->doubtful;
    if (evidence->styles || !cell.text) {
        evidence->styles = evidence->styles ? evidence->styles : STYLE_POINT;
        return PTXL_OK;
    }
    bool has_comma = memchr(cell.text, ',', cell.length), semicolons = reader->layout.delimiter == ';';
    if (has_comma && (table_styles == STYLE_COMMA || (!table_styles && semicolons)))
        evidence->styles = STYLE_COMMA;
    else if (has_comma ? table_styles == STYLE_POINT && !semicolons
                       : table_styles == STYLE_POINT || (!table_styles && !semicolons))
        evidence->styles = STYLE_POINT;
    else
        return note_flaw(reader, column, cell,
                         "the %s in '%.*s' could be a decimal mark or could part thousands; save the table with "
                         "commas between cells, decimal points and no thousands separators",
                         has_comma ? "comma" : "point", CELL(cell));
    return PTXL_OK;
}

static ptxl_status convert_cell(struct reader *reader, size_t row, size_t column, struct cell cell)
{
    struct table *table = reader->table;
    double *value = &table->values[row * table->columns + column], other;
    unsigned styles = reader->evidence[column].styles;
    if (table->flaws[column].message)
        return PTXL_OK;
    bool is_number = numeral_read(cell.text, cell.length, styles == STYLE_COMMA ? STYLE_COMMA : STYLE_POINT, value);
    if (is_number)
        return PTXL_OK;
    if (styles == STYLE_EITHER && numeral_read(cell.text, cell.length, STYLE_COMMA, &other))
        return note_flaw(reader, column, cell, "'%.*s' has a decimal comma, but column '%.60s' has decimal points too",
                         CELL(cell), table->names[column]);
    if (!cell.length)
        return note_flaw(reader, column, cell, "column '%.60s' has no value in this row; write nan if it is unknown",
                         table->names[column]);
    return note_flaw(reader, column, cell, "'%.*s' in column '%.60s' is not a number", CELL(cell),
                     table->names[column]);
}

ptxl_status table_from_text(struct table *table, const char *text, size_t size, struct diagnostic *diagnostic)
{
    struct reader reader = {.table = table, .diagnostic = diagnostic, .text = text, .size = size};
    size_t rows;
    if (memchr(text, '\0', size))
        return fail(diagnostic, PTXL_ERROR_INPUT, "it is not text; save the table as CSV, TSV or .npy");
    if (layout_detect(text, size, &reader.layout, diagnostic) || visit_rows(&reader, weigh_cell, &rows))
        return diagnostic->status;
    if (!table->columns)
        return fail(diagnostic, PTXL_ERROR_INPUT, "the table is empty");
    unsigned styles = 0;
    for (size_t i = 0; i < table->columns; i++)
        styles |= reader.evidence[i].styles;
    ptxl_status status = add_rows(table, rows, diagnostic);
    for (size_t i = 0; i < table->columns && !status; i++)
        status = settle_style(&reader, i, styles);
    return status ? status : visit_rows(&reader, convert_cell, &rows);
}

/* ---- Arrays ---- */

static double widen(const struct element_type *type, uint64_t bits)
{
    unsigned width = 8 * type->size, exponent_bits = width - 1 - type->fraction_bits;
    if (type->kind != ELEMENT_FLOAT)
        return type->kind == ELEMENT_SIGNED ? (double)((int64_t)(bits << (64 - width)) >> (64 - width)) : (double)bits;
    uint64_t one = 1ULL << type->fraction_bits, fraction = bits & (one - 1);
    int most = (1 << exponent_bits) - 1, exponent = (int)(bits >> type->fraction_bits) & most;
    double size = exponent == most ? (fraction ? NAN : INFINITY)
                                   : ldexp((double)(exponent ? fraction + one : fraction),
                                           MAX(exponent, 1) - most / 2 - (int)type->fraction_bits);
    return bits >> (width - 1) ? -size : size;
}

ptxl_status table_from_array(struct table *table, const struct buffer *array, struct diagnostic *diagnostic)
{
    const char *name = strcmp(array->npy_type + 1, "b1") == 0 ? "u1" : array->npy_type + 1;
    const struct element_type *type = element_types;
    while (type < element_types + ELEMENT_TYPE_COUNT && strcmp(type->npy_type + 1, name) != 0)
        type++;
    if (type == element_types + ELEMENT_TYPE_COUNT)
        return fail(diagnostic, PTXL_ERROR_INPUT, "a table holds real numbers, and this array's type is '%s'",
                    array->npy_type);
    if (array->dimensions != 1 && array->dimensions != 2)
        return fail(diagnostic, PTXL_ERROR_INPUT, "a table has one or two dimensions, and this array has %u",
                    array->dimensions);
    size_t columns = array->dimensions == 2 ? array->shape[1] : 1;
    if (columns > MAX_COLUMNS)
        return fail(diagnostic, PTXL_ERROR_LIMIT,
                    "the array has %zu columns, and the limit is %d; should it be transposed?", columns, MAX_COLUMNS);
    if (add_columns(table, columns, diagnostic) || add_rows(table, array->shape[0], diagnostic))
        return diagnostic->status;
    for (size_t i = 0; i < table->rows * columns; i++) {
        uint64_t bits = 0;
        memcpy(&bits, array->bytes + i * type->size, type->size);
        table->values[i] = widen(type, bits);
    }
    return PTXL_OK;
}

void table_release(struct table *table)
{
    arena_release(&table->arena);
    free(table->values);
    *table = (struct table){0};
}
