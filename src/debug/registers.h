/* The registers of a PTX function: where its code uses them, and their names. */
#ifndef PTXLAB_DEBUG_REGISTERS_H
#define PTXLAB_DEBUG_REGISTERS_H

#include "base/text.h"
#include "ir/ir.h"

struct register_use {
    uint32_t index;
    bool written;
    enum ir_type type; /* What the instruction takes it as; IR_NONE if it does not say. */
};

/* Visits an instruction's operands, the sources first. Its guard is not among them. */
void visit_registers(const struct ir_module *module, const struct ir_function *function, uint32_t index,
                     void (*visit)(void *user, struct register_use use), void *user);

void append_register_name(const struct ir_function *function, uint32_t index, struct text *text);
/* The register of this group that has the name, or IR_NO_INDEX. */
uint32_t register_in_group(const struct ir_register_group *group, const char *name);

typedef ARRAY(uint32_t) register_list;

/* Appends, in order, up to about `limit` registers: those that the code uses nearest to an instruction. False when
 * memory runs out. */
bool find_nearby_registers(const struct ir_module *module, const struct ir_function *function, uint32_t instruction,
                           uint32_t limit, register_list *registers);

#endif
