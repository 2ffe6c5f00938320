#include "figures.h"

#include "base/numbers.h"
#include "base/text.h"
#include "terminal/report.h"

#include <assert.h>
#include <jansson.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    enum figure_kind kind;
} rows[FIGURE_COUNT] = {
#define AS_ROW(id, name, kind) {name, KIND_##kind},
    FIGURES(AS_ROW)
#undef AS_ROW
};

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static const char *const sass_names[SASS_FIGURE_COUNT] = SASS_FIGURE_NAMES;

double median(double *samples, size_t count)
{
    qsort(samples, count, sizeof *samples, compare_doubles);
    return (samples[(count - 1) / 2] + samples[count / 2]) / 2;
}

void figures_add_named(struct results *results, double value, const char *format, ...)
{
    assert(results->single_count < MAX_SINGLE_FIGURES);
    struct single_figure *single = &results->singles[results->single_count++];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(single->name, sizeof single->name, format, arguments);
    va_end(arguments);
    single->value = value;
}

void figures_add(struct results *results, const char *name, double value)
{
    figures_add_named(results, value, "%s", name);
}

/* The geometric mean over the workloads that have a part in the figure. Missing if any of them is. */
static double figures_mean(const struct results *results, enum figure figure)
{
    double logarithms = 0;
    size_t count = 0;
    for (size_t i = 0; i < results->count; i++) {
        double value = results->columns[i].figures[figure];
        if (value == FIGURE_MISSING)
            return FIGURE_MISSING;
        if (value > 0) {
            logarithms += log(value);
            count++;
        }
    }
    return count ? exp(logarithms / (double)count) : FIGURE_MISSING;
}

static bool has_mean(enum figure figure)
{
    return rows[figure].kind == KIND_RATIO;
}

static bool is_in_group(enum figure figure, const char *group)
{
    return begins_with(rows[figure].name, group);
}

static bool is_omitted(const struct results *results, enum figure figure)
{
    return (results->omits_interp && is_in_group(figure, "interp.")) ||
           (results->omits_quick && is_in_group(figure, "quick.")) ||
           (!results->has_exec && is_in_group(figure, "exec."));
}

static const char *const random_names[] = {"quick.random_kernels", "quick.mismatches", "native.random_miscompiles",
                                           "native.random_without_reference"};

static uint32_t random_figure(const struct results *results, size_t index)
{
    return (const uint32_t[]){results->random.compared, results->random.mismatches, results->random.ptxas_errors,
                              results->random.without_reference}[index];
}

static double worst_slowdown(const struct results *results)
{
    double worst = FIGURE_MISSING;
    for (size_t i = 0; i < results->count && figures_mean(results, FIGURE_QUICK_SLOWDOWN); i++)
        worst = fmax(worst, results->columns[i].figures[FIGURE_QUICK_SLOWDOWN]);
    return worst;
}

struct version {
    char text[16];
};

static struct version version(uint32_t number)
{
    struct version version = {""};
    if (number)
        snprintf(version.text, sizeof version.text, "%u.%u", number / 1000, number % 1000 / 10);
    return version;
}

static void write_cell(struct text *text, enum figure figure, double value)
{
    if (value <= 0)
        text_format(text, " %12s", "-");
    else if (rows[figure].kind == KIND_SECONDS)
        text_format(text, " %12s", duration(value).text);
    else
        text_format(text, " %12.*f", has_mean(figure) && value < 100 ? 2 : 0, value);
}

static void write_row(const struct results *results, enum figure figure, struct text *text)
{
    bool measured = false;
    for (size_t i = 0; i < results->count; i++)
        measured |= results->columns[i].figures[figure] > 0;
    if ((!measured && !has_mean(figure)) || is_omitted(results, figure) || rows[figure].kind == KIND_DIGEST)
        return;
    text_format(text, "%-30s", rows[figure].name);
    for (size_t i = 0; measured && i < results->count; i++)
        write_cell(text, figure, results->columns[i].figures[figure]);
    if (!measured)
        text_put(text, " not measured");
    else if (has_mean(figure))
        write_cell(text, figure, figures_mean(results, figure));
    text_put(text, "\n");
}

static void write_workloads(const struct results *results, struct text *text)
{
    if (results->gpu[0])
        text_format(text, "%s, driver %s%sfor CUDA %s, ptxas %s\n\n", results->gpu, results->driver_release,
                    results->driver_release[0] ? " " : "", version(results->driver_version).text,
                    version(results->ptxas_version).text);
    text_format(text, "%-30s", "");
    for (size_t i = 0; i < results->count; i++)
        text_format(text, " %12s", results->columns[i].name);
    text_format(text, " %12s\n", "mean");
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        write_row(results, figure, text);
    if (worst_slowdown(results))
        text_format(text, "%-30s %12.2f\n", "quick.worst_slowdown", worst_slowdown(results));
    for (size_t i = 0; results->random.compared && i < COUNT_OF(random_names); i++)
        text_format(text, "%-31s%12u\n", random_names[i], random_figure(results, i));
}

void figures_write_table(const struct results *results, struct text *text)
{
    text_put(text, "");
    if (results->count)
        write_workloads(results, text);
    for (size_t i = 0; i < SASS_FIGURE_COUNT; i++)
        if (results->sass.values[i] > 0)
            text_format(text, "%s%-36s%16.0f\n", i || !results->count ? "" : "\n", sass_names[i],
                        results->sass.values[i]);
    for (size_t i = 0; i < results->single_count; i++) {
        const struct single_figure *single = &results->singles[i];
        text_format(text, "%s%-36s%16.*f\n", i || !text->size ? "" : "\n", single->name,
                    single->value < 100 && single->value != 0 ? 2 : 0, single->value);
    }
}

static json_t *string_or_null(const char *string)
{
    return string[0] ? json_string(string) : json_null();
}

struct key {
    char text[96];
};

static struct key key_of(enum figure figure, const struct column *column)
{
    struct key key;
    snprintf(key.text, sizeof key.text, "%s.%s", rows[figure].name, column->name);
    return key;
}

/* Non-zero if memory ran out, as in Jansson. */
static int add_figure(json_t *object, const struct results *results, enum figure figure)
{
    double mean = figures_mean(results, figure);
    bool is_whole = rows[figure].kind == KIND_NUMBER || rows[figure].kind == KIND_DIGEST;
    int failed =
        has_mean(figure) && json_object_set_new(object, rows[figure].name, mean ? json_real(mean) : json_null());
    for (size_t i = 0; i < results->count; i++) {
        double value = results->columns[i].figures[figure];
        if (value > 0)
            failed |= json_object_set_new(object, key_of(figure, &results->columns[i]).text,
                                          is_whole ? json_integer((json_int_t)value) : json_real(value));
    }
    return failed;
}

static int add_quick_totals(json_t *object, const struct results *results)
{
    double worst = worst_slowdown(results);
    int failed = json_object_set_new(object, "quick.worst_slowdown", worst ? json_real(worst) : json_null());
    for (size_t i = 0; i < COUNT_OF(random_names); i++)
        failed |= json_object_set_new(object, random_names[i],
                                      results->random.compared ? json_integer(random_figure(results, i)) : json_null());
    for (size_t i = 0; i < results->curve.count; i++) {
        char key[96];
        snprintf(key, sizeof key, "auto.after_%u_launches_s.%s", 1U << i, results->curve.workload);
        failed |= json_object_set_new(object, key, json_real(results->curve.seconds[i]));
    }
    return failed;
}

bool figures_read_baselines(struct results *results, const char *path)
{
    json_error_t error;
    json_t *object = json_load_file(path, 0, &error);
    if (!object)
        return !report_error(EXIT_FAILED, path, "%s", error.text);
    bool sound = true;
    for (struct column *column = results->columns; sound && column < results->columns + results->count; column++) {
        for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
            if (is_in_group(figure, "native."))
                column->figures[figure] = json_number_value(json_object_get(object, key_of(figure, column).text));
        if (!column->figures[FIGURE_OUTPUT_DIGEST])
            sound = !report_error(EXIT_FAILED, path, "it is not from a run of %s on a GPU", column->name);
    }
    json_decref(object);
    return sound;
}

void figures_write_json(const struct results *results, struct text *text)
{
    struct text names = {0};
    text_put(&names, "");
    for (size_t i = 0; i < results->count; i++)
        text_format(&names, "%s%s", i ? "," : "", results->columns[i].name);
    json_t *object = json_pack("{s:s, s:o, s:o, s:o, s:o, s:s}", "ptxlab", ptxl_version(), "gpu",
                               string_or_null(results->gpu), "driver", string_or_null(results->driver_release), "cuda",
                               string_or_null(version(results->driver_version).text), "ptxas",
                               string_or_null(version(results->ptxas_version).text), "workloads", names.bytes);
    int failed = !object || names.failed;
    for (enum figure figure = 0; !failed && results->count && figure < FIGURE_COUNT; figure++)
        failed = !is_omitted(results, figure) && add_figure(object, results, figure);
    if (!failed && results->count && !results->omits_quick)
        failed = add_quick_totals(object, results);
    for (size_t i = 0; !failed && i < SASS_FIGURE_COUNT; i++)
        if (results->sass.values[i] > 0)
            failed = json_object_set_new(object, sass_names[i],
                                         i ? json_real(results->sass.values[i])
                                           : json_integer((json_int_t)results->sass.values[i]));
    for (size_t i = 0; !failed && i < results->single_count; i++) {
        double value = results->singles[i].value;
        failed = json_object_set_new(object, results->singles[i].name,
                                     value == floor(value) ? json_integer((json_int_t)value) : json_real(value));
    }

    char *dump = failed ? NULL : json_dumps(object, JSON_INDENT(2) | JSON_REAL_PRECISION(5));
    if (dump)
        text_format(text, "%s\n", dump);
    else
        text->failed = true;
    free(dump);
    json_decref(object);
    text_release(&names);
}
