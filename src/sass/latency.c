#include "sass/latency.h"

#include <string.h>

const struct sass_latencies *sass_latencies_find(unsigned sm)
{
    return sm == 90 ? &sass_latencies_sm90 : NULL;
}

static bool has_word(const char *words, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = words; (at = strstr(at, word)); at += length)
        if ((at == words || at[-1] == ' ') && (at[length] == ' ' || !at[length]))
            return true;
    return false;
}

const struct sass_timing *sass_timing_of(const struct sass_latencies *table, const struct sass_instruction *instruction)
{
    static const struct sass_timing unknown = {.unit = UNIT_UNKNOWN, .stall = 15, .traits = TRAIT_DRAINS};
    for (size_t i = 0; instruction->form && i < table->timing_count; i++) {
        const struct sass_timing *timing = &table->timings[i];
        if (has_word(timing->mnemonics, sass_mnemonic(instruction)) &&
            (!timing->modifier || sass_has_modifier(instruction, timing->modifier)))
            return timing;
    }
    return &unknown;
}

struct sass_latency sass_latency_of(const struct sass_latencies *table, enum sass_dependence dependence,
                                    unsigned earlier_unit, enum sass_file file, unsigned later_unit)
{
    if (earlier_unit < UNIT_FIRST_VARIABLE) {
        const struct sass_latency *rules = table->rules[dependence][earlier_unit][file];
        for (unsigned i = 0; i < SASS_MAX_LATENCY_RULES && rules[i].later_units; i++)
            if (rules[i].later_units >> later_unit & 1)
                return rules[i];
    }
    return (struct sass_latency){.least = 1, .safe = 1};
}

unsigned sass_latency_reach(const struct sass_latencies *table, unsigned unit)
{
    unsigned reach = table->scoreboard_delay;
    for (unsigned kind = 0; unit < UNIT_FIRST_VARIABLE && kind < DEPENDENCE_COUNT * FILE_COUNT; kind++) {
        const struct sass_latency *rules = table->rules[kind / FILE_COUNT][unit][kind % FILE_COUNT];
        for (unsigned i = 0; i < SASS_MAX_LATENCY_RULES && rules[i].later_units; i++)
            if (rules[i].safe > reach)
                reach = rules[i].safe;
    }
    return reach;
}

unsigned sass_latency_general_reach(const struct sass_latencies *table, unsigned unit, uint32_t later_units)
{
    unsigned reach = table->scoreboard_delay;
    for (unsigned kind = 0; unit < UNIT_FIRST_VARIABLE && kind < DEPENDENCE_COUNT * FILE_COUNT; kind++) {
        unsigned dependence = kind / FILE_COUNT, file = kind % FILE_COUNT;
        const struct sass_latency *rules = table->rules[dependence][unit][file];
        uint32_t left = file == FILE_GENERAL || dependence == WRITE_AFTER_READ ? later_units : 0;
        for (unsigned i = 0; i < SASS_MAX_LATENCY_RULES && left && rules[i].later_units;
             left &= ~rules[i++].later_units)
            if (rules[i].later_units & left && rules[i].least > reach)
                reach = rules[i].least;
    }
    return reach;
}
