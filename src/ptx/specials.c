#include "ptx/specials.h"

#include "base/numbers.h"
#include "ptx/symbols.h"

#define AS_INFO(id, name, type) {name, sizeof(name) - 1, IR_##type},
const struct special_info ptx_specials[IR_SPECIAL_COUNT] = {IR_SPECIALS(AS_INFO)};

static const struct {
    const char *name;
    uint32_t count; /* If set, a number below it follows the name. */
    bool is_vector;
} native_specials[] = {
    {"%clusterid", 0, true},
    {"%nclusterid", 0, true},
    {"%cluster_ctaid", 0, true},
    {"%cluster_nctaid", 0, true},
    {"%cluster_ctarank", 0, false},
    {"%cluster_nctarank", 0, false},
    {"%is_explicit_cluster", 0, false},
    {"%total_smem_size", 0, false},
    {"%aggr_smem_size", 0, false},
    {"%current_graph_exec", 0, false},
    {"%reserved_smem_offset_begin", 0, false},
    {"%reserved_smem_offset_end", 0, false},
    {"%reserved_smem_offset_cap", 0, false},
    {"%reserved_smem_offset_", 2, false},
    {"%envreg", 32, false},
    {"%pm", 8, false},
};

static bool find_native(struct span name, struct special *special)
{
    if (name.length == strlen("%pm0_64") && memcmp(name.start, "%pm", 3) == 0 && memcmp(name.start + 4, "_64", 3) == 0)
        name.length = 4;
    uint32_t number;
    struct span prefix = name_prefix(name, &number);
    for (size_t i = 0; i < COUNT_OF(native_specials); i++) {
        uint32_t count = native_specials[i].count;
        if (span_is(count ? prefix : name, native_specials[i].name) && (!count || number < count)) {
            *special = (struct special){IR_SPECIAL_COUNT, native_specials[i].is_vector};
            return true;
        }
    }
    return false;
}

bool special_find(struct span name, struct special *special)
{
    for (int i = 0; i < IR_SPECIAL_COUNT; i++) {
        const struct special_info *info = &ptx_specials[i];
        bool is_vector = info->length == name.length + 2 && info->name[name.length] == '.';
        if ((is_vector || info->length == name.length) && memcmp(info->name, name.start, name.length) == 0) {
            *special = (struct special){(enum ir_special)i, is_vector};
            return true;
        }
    }
    return find_native(name, special);
}

void special_suggest(struct suggestion *suggestion)
{
    for (int i = 0; i < IR_SPECIAL_COUNT; i++)
        suggestion_offer(suggestion, ptx_specials[i].name, strcspn(ptx_specials[i].name, "."));
    for (size_t i = 0; i < COUNT_OF(native_specials); i++)
        if (!native_specials[i].count)
            suggestion_offer(suggestion, native_specials[i].name, strlen(native_specials[i].name));
}
