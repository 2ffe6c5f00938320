#include "cli/eval.h"

#include "base/file.h"
#include "base/numbers.h"
#include "cli/session.h"
#include "terminal/progress.h"

#include <math.h>
#include <png.h>
#include <stdlib.h>
#include <string.h>

/* Results are fetched this many at a time. */
enum { BAND_VALUES = 1 << 24 };

/* An apostrophe keeps a spreadsheet from running a cell as its own formula, or reading 1/2 as a date. */
static void put_program(const struct eval *eval, size_t index, struct text *csv)
{
    const char *name = ptxl_programs_text(eval->programs, index), *path = eval->options->operands.items[0];
    if (!*name)
        name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    bool is_risky = strchr("=+-@\t\r", *name) || (!name[strspn(name, "0123456789.eE+-/()% ")] && !strchr("eE", *name));
    bool is_quoted = name[strcspn(name, ",;\"\t\r\n")];
    text_format(csv, "%s%s", is_quoted ? "\"" : "", is_risky ? "'" : "");
    for (; *name; name++)
        text_append(csv, *name == '"' ? "\"\"" : name, *name == '"' ? 2 : 1);
    text_put(csv, is_quoted ? "\"" : "");
}

static void put_result(const struct eval *eval, const char *results, size_t index, struct text *csv)
{
    uint64_t bits = 0;
    char digits[ELEMENT_TEXT_SIZE];
    memcpy(&bits, results + index * eval->type->size, eval->type->size);
    text_append(csv, digits, element_format(eval->type, bits, digits));
}

/* Standard output gets the text as it comes, and a file gets it whole. */
static enum exit_status deliver(const struct eval *eval, struct text *csv, bool is_last)
{
    if (csv->failed)
        return report_no_memory();
    if (eval->options->output)
        return is_last ? session_write(eval->options->output, csv->bytes, csv->size) : EXIT_DONE;
    progress_hide();
    fwrite(csv->bytes, 1, csv->size, stdout);
    fflush(stdout);
    progress_reveal();
    csv->size = 0;
    return ferror(stdout) ? EXIT_FAILED : EXIT_DONE;
}

static void put_rows(const struct eval *eval, const char *results, size_t rows, struct text *csv)
{
    size_t programs = ptxl_programs_count(eval->programs);
    for (size_t i = 0; i < rows * programs; i++) {
        put_result(eval, results, i % programs * rows + i / programs, csv);
        text_append(csv, (i + 1) % programs ? "," : "\n", 1);
    }
}

static void copy_rows(const struct eval *eval, const char *results, size_t first, size_t rows, struct buffer *array)
{
    size_t programs = array->shape[1], size = eval->type->size;
    for (size_t i = 0; i < rows * programs; i++)
        memcpy(array->bytes + (first * programs + i) * size, results + (i % programs * rows + i / programs) * size,
               size);
}

/* Into the array if it has been made, and otherwise into the text. */
static enum exit_status fetch_values(struct eval *eval, struct buffer *array, struct text *csv)
{
    const struct table *table = &eval->table;
    size_t programs = ptxl_programs_count(eval->programs), band = MIN(BAND_VALUES / programs + 1, table->rows);
    char *results = calloc(band * programs + 1, eval->type->size);
    enum exit_status status = results ? EXIT_DONE : report_no_memory();
    for (size_t first = 0; results && first < table->rows && !status; first += band) {
        size_t rows = MIN(band, table->rows - first);
        status =
            eval_rows(eval, table->values + first * table->columns, rows, PTXL_LOSS_NONE, SIZE_MAX, SIZE_MAX, results);
        if (!status && array->bytes) {
            copy_rows(eval, results, first, rows, array);
        } else if (!status) {
            put_rows(eval, results, rows, csv);
            status = deliver(eval, csv, false);
        }
    }
    free(results);
    return status;
}

enum exit_status eval_write_values(struct eval *eval)
{
    const char *path = eval->options->output;
    size_t programs = ptxl_programs_count(eval->programs);
    struct buffer array = {0};
    struct text csv = {0};
    struct diagnostic diagnostic;
    if (path && path_has_extension(path, ".npy")) {
        if (buffer_create(&array, eval->type, eval->table.rows * programs, &diagnostic))
            return report_error(EXIT_FAILED, path, "%s", diagnostic.message);
        array.dimensions = 2;
        array.shape[0] = eval->table.rows;
        array.shape[1] = programs;
    }
    for (size_t i = 0; i < programs; i++) {
        put_program(eval, i, &csv);
        text_put(&csv, i + 1 < programs ? "," : "\n");
    }
    enum exit_status status = fetch_values(eval, &array, &csv);
    if (!status && array.bytes && buffer_save(&array, path, &diagnostic))
        status = report_error(EXIT_FAILED, path, "%s", diagnostic.message);
    else if (!status && !array.bytes)
        status = deliver(eval, &csv, true);
    buffer_release(&array);
    text_release(&csv);
    return status;
}

/* ---- Losses ---- */

struct ranked {
    double loss;
    size_t program;
};

/* NaN comes last, and equals keep their order. */
static int compare_ranked(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;
    int by_loss = isnan(a->loss) || isnan(b->loss) ? !isnan(b->loss) - !isnan(a->loss)
                                                   : (a->loss > b->loss) - (a->loss < b->loss);
    return by_loss ? by_loss : (a->program > b->program) - (a->program < b->program);
}

static enum exit_status put_ranking(const struct eval *eval, ptxl_loss loss, const char *results, struct ranked *order)
{
    size_t programs = ptxl_programs_count(eval->programs);
    for (size_t i = 0; i < programs; i++)
        order[i] = (struct ranked){eval_result(eval, results, i), i};
    qsort(order, programs, sizeof *order, compare_ranked);
    struct text csv = {0};
    text_format(&csv, "rank,%s,program,formula\n", loss == PTXL_LOSS_MSE ? "mse" : "mae");
    for (size_t i = 0; i < programs; i++) {
        text_format(&csv, "%zu,", i + 1);
        put_result(eval, results, order[i].program, &csv);
        text_format(&csv, ",%zu,", order[i].program + 1);
        put_program(eval, order[i].program, &csv);
        text_put(&csv, "\n");
    }
    enum exit_status status = deliver(eval, &csv, true);
    text_release(&csv);
    return status;
}

enum exit_status eval_write_ranking(struct eval *eval, ptxl_loss loss, size_t target, size_t weights)
{
    size_t programs = ptxl_programs_count(eval->programs);
    char *results = calloc(programs, eval->type->size);
    struct ranked *order = calloc(programs, sizeof *order);
    enum exit_status status = EXIT_FAILED;
    if (!results || !order)
        report_no_memory();
    else if (!(status = eval_rows(eval, eval->table.values, eval->table.rows, loss, target, weights, results)))
        status = put_ranking(eval, loss, results, order);
    free(results);
    free(order);
    return status;
}

/* ---- Pictures ---- */

/* The first and the last pixel lie on the edges. */
static double coordinate(size_t pixel, size_t side)
{
    return side == 1 ? 0 : (2.0 * (double)pixel - (double)(side - 1)) / (double)(side - 1);
}

/* White where the model is below 0, with y upward. */
static enum exit_status paint(struct eval *eval, size_t side, uint8_t *pixels)
{
    size_t band = MIN(BAND_VALUES / 8, side * side);
    double(*points)[3] = calloc(band, sizeof *points);
    void *results = calloc(band, eval->type->size);
    enum exit_status status = points && results ? EXIT_DONE : report_no_memory();
    for (size_t first = 0; points && results && first < side * side && !status; first += band) {
        size_t count = MIN(band, side * side - first);
        for (size_t i = 0; i < count; i++) {
            points[i][0] = coordinate((first + i) % side, side);
            points[i][1] = coordinate(side - 1 - (first + i) / side, side);
        }
        status = eval_rows(eval, *points, count, PTXL_LOSS_NONE, SIZE_MAX, SIZE_MAX, results);
        for (size_t i = 0; i < count; i++)
            pixels[first + i] = eval_result(eval, results, i) < 0 ? UINT8_MAX : 0;
    }
    free(points);
    free(results);
    return status;
}

enum exit_status eval_write_image(struct eval *eval, const char *path)
{
    uint32_t side = eval->options->image;
    png_image image = {.version = PNG_IMAGE_VERSION, .width = side, .height = side, .flags = PNG_IMAGE_FLAG_FAST};
    png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
    uint8_t *pixels = malloc((size_t)side * side), *file = malloc(size);
    enum exit_status status = pixels && file ? paint(eval, side, pixels) : report_no_memory();
    if (!status && !png_image_write_to_memory(&image, file, &size, 0, pixels, 0, NULL))
        status = report_error(EXIT_FAILED, path, "%s", image.message);
    if (!status)
        status = session_write(path, file, size);
    free(pixels);
    free(file);
    return status;
}
