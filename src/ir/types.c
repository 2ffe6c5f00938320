#include "ir/types.h"

#include <string.h>

#define AS_INFO(id, name, type_class, bits, elements) [IR_##id] = {name, IR_CLASS_##type_class, bits, elements},
const struct ir_type_info ir_types[IR_TYPE_COUNT] = {IR_TYPES(AS_INFO)};

enum ir_type ir_type_find(const char *name, size_t length)
{
    for (int type = IR_NONE + 1; type < IR_TYPE_COUNT; type++)
        if (strlen(ir_types[type].name) == length && memcmp(ir_types[type].name, name, length) == 0)
            return (enum ir_type)type;
    return IR_NONE;
}
