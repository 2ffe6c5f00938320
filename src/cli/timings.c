#include "cli/timings.h"

#include "base/numbers.h"
#include "base/text.h"
#include "cli/session.h"

#include <jansson.h>

enum { STATS_FORMAT = 1 };

static struct stretch *last_stretch(const struct timings *timings)
{
    return &timings->stretches.items[timings->stretches.count - 1];
}

static double first_result(const struct timings *timings)
{
    return timings->load + timings->prepare + timings->first_launch;
}

enum exit_status timings_add_launch(struct timings *timings, ptxl_engine engine, double seconds)
{
    bool is_first = timings->stretches.count == 0;
    if (is_first)
        timings->first_launch = seconds;
    if ((is_first || last_stretch(timings)->engine != engine) &&
        !ARRAY_PUSH(&timings->stretches, (struct stretch){.engine = engine, .fastest = seconds}))
        return report_no_memory();
    struct stretch *stretch = last_stretch(timings);
    stretch->launches++;
    stretch->seconds += seconds;
    stretch->fastest = MIN(stretch->fastest, seconds);
    return EXIT_DONE;
}

void timings_report(const struct timings *timings)
{
    const struct stretch *stretch = timings->stretches.items;
    report("engine %s, first result in %s (load %s, prepare %s, run %s)", ptxl_engine_name(stretch->engine),
           duration(first_result(timings)).text, duration(timings->load).text, duration(timings->prepare).text,
           duration(timings->first_launch).text);
    if (timings->stretches.count == 1 && stretch->launches == 1)
        return;
    for (; stretch <= last_stretch(timings); stretch++)
        report("engine %s, %u launch%s: mean %s, fastest %s", ptxl_engine_name(stretch->engine), stretch->launches,
               stretch->launches == 1 ? "" : "es", duration(stretch->seconds / stretch->launches).text,
               duration(stretch->fastest).text);
}

/* NULL when memory runs out, as from Jansson's own functions, which pass that on. */
static json_t *stretches_json(const struct timings *timings)
{
    json_t *list = json_array();
    for (const struct stretch *stretch = timings->stretches.items; stretch <= last_stretch(timings); stretch++)
        if (json_array_append_new(list, json_pack("{ss sI sf sf}", "engine", ptxl_engine_name(stretch->engine),
                                                  "launches", (json_int_t)stretch->launches, "seconds",
                                                  stretch->seconds, "fastest_seconds", stretch->fastest))) {
            json_decref(list);
            return NULL;
        }
    return list;
}

static json_t *extent_json(const uint32_t extent[3])
{
    return json_pack("[III]", (json_int_t)extent[0], (json_int_t)extent[1], (json_int_t)extent[2]);
}

static int append_json(const char *bytes, size_t size, void *text)
{
    text_append(text, bytes, size);
    return 0;
}

enum exit_status timings_save(const struct timings *timings, const struct options *options, const char *kernel)
{
    json_t *stats = json_object();
    int failed = json_object_set_new(stats, "format", json_integer(STATS_FORMAT));
    failed |= json_object_set_new(stats, "kernel", json_string(kernel));
    failed |= json_object_set_new(stats, "engine", json_string(ptxl_engine_name(last_stretch(timings)->engine)));
    failed |= json_object_set_new(stats, "grid", extent_json(options->grid));
    failed |= json_object_set_new(stats, "block", extent_json(options->block));
    failed |= json_object_set_new(stats, "launches", json_integer(options->repeat));
    failed |= json_object_set_new(stats, "open_seconds", json_real(timings->open));
    failed |= json_object_set_new(stats, "load_seconds", json_real(timings->load));
    failed |= json_object_set_new(stats, "prepare_seconds", json_real(timings->prepare));
    failed |= json_object_set_new(stats, "first_result_seconds", json_real(first_result(timings)));
    failed |= json_object_set_new(stats, "engines", stretches_json(timings));

    struct text text = {0};
    failed |= json_dump_callback(stats, append_json, &text, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    text_put(&text, "\n");
    enum exit_status status =
        failed || text.failed ? report_no_memory() : session_write(options->stats, text.bytes, text.size);
    text_release(&text);
    json_decref(stats);
    return status;
}
