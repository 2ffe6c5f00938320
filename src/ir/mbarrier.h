/* The two words of a barrier object, and of the state that an arrival gives, laid out as sm_90 has them.
 *
 *     low:   (LIMIT - expected) << 1
 *     high:  phase << 31 | (LIMIT - pending) << 11
 *
 * An arrival adds to the high word, so the last of a phase carries into its top bit. */
#ifndef PTXLAB_IR_MBARRIER_H
#define PTXLAB_IR_MBARRIER_H

enum { MBARRIER_LIMIT = 1 << 20, MBARRIER_EXPECTED_SHIFT = 1, MBARRIER_PENDING_SHIFT = 11, MBARRIER_PHASE_SHIFT = 31 };

#endif
