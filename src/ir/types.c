#include "ir/types.h"

#include <string.h>

#define AS_INFO(id, name, type_class, bits, elements) [IR_##id] = {name, IR_CLASS_##type_class, bits, elements},
const struct ir_type_info ir_types[IR_TYPE_COUNT] = {IR_TYPES(AS_INFO)};

enum ir_type ir_type_find(const char *name, size_t length)
{
#define AS_TEST(id, spelling, ...)                                                       \
    if (length == sizeof(spelling) - 1 && !memcmp(name, spelling, sizeof(spelling) - 1)) \
        return IR_##id;
    IR_TYPES(AS_TEST)
    return IR_NONE;
}
