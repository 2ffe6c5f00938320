#include "interp/bytecode.h"

#define AS_INFO(name, ...) {#name, __VA_ARGS__},
const struct interpreter_info interpreters[INTERPRETER_COUNT] = {INTERPRETERS(AS_INFO)};
