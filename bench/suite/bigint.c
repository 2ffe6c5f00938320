/* bigint: an unrolled arithmetic circuit over the 256-bit field of the BN254 curve, as proof systems emit. Nearly all
 * of it is Montgomery multiplication, in carry chains of 32-bit limbs. */
#include "suite/random.h"
#include "suite/suite.h"
#include "suite/writer.h"

enum { LIMBS = 8, LIVE_NUMBERS = 4 };

static const uint32_t modulus[LIMBS] = {0xd87cfd47, 0x3c208c16, 0x6871ca8d, 0x97816a91,
                                        0x8181585d, 0xb85045b6, 0xe131a029, 0x30644e72};
/* -1 / modulus, modulo 2^32. */
static const uint32_t modulus_inverse = 0xe4866389;

/* The least significant limb first. The extra one is for sums in progress. */
struct number {
    struct value limbs[LIMBS + 1];
};

static struct number constant_number(const uint32_t *limbs)
{
    struct number number;
    for (unsigned i = 0; i <= LIMBS; i++)
        number.limbs[i] = word_constant(limbs && i < LIMBS ? limbs[i] : 0);
    return number;
}

/* sum += number * factor: one chain for the low halves of the products, and one for the high. */
static void multiply_add(struct writer *writer, struct number *sum, const struct number *number, struct value factor)
{
    struct value *limbs = sum->limbs;
    for (unsigned i = 0; i < LIMBS; i++)
        limbs[i] = WRITE_WORD(writer, i ? "madc.lo.cc.u32" : "mad.lo.cc.u32", factor.text, number->limbs[i].text,
                              limbs[i].text);
    limbs[LIMBS] = WRITE_WORD(writer, "addc.u32", limbs[LIMBS].text, "0");
    for (unsigned i = 0; i < LIMBS; i++) {
        const char *opcode = i == 0 ? "mad.hi.cc.u32" : i < LIMBS - 1 ? "madc.hi.cc.u32" : "madc.hi.u32";
        limbs[i + 1] = WRITE_WORD(writer, opcode, factor.text, number->limbs[i].text, limbs[i + 1].text);
    }
}

/* Subtracts the modulus unless that would borrow. */
static struct number reduce(struct writer *writer, struct number number)
{
    struct number less;
    for (unsigned i = 0; i < LIMBS; i++)
        less.limbs[i] =
            WRITE_WORD(writer, i ? "subc.cc.u32" : "sub.cc.u32", number.limbs[i].text, word_constant(modulus[i]).text);
    struct value borrow = WRITE_WORD(writer, "subc.u32", "0", "0");
    struct value fits = WRITE_PREDICATE(writer, "setp.eq.u32", borrow.text, "0");
    for (unsigned i = 0; i < LIMBS; i++)
        number.limbs[i] = WRITE_WORD(writer, "selp.b32", less.limbs[i].text, number.limbs[i].text, fits.text);
    return number;
}

static struct number field_multiply(struct writer *writer, const struct number *a, const struct number *b)
{
    struct number sum = constant_number(NULL), prime = constant_number(modulus);
    for (unsigned round = 0; round < LIMBS; round++) {
        multiply_add(writer, &sum, a, b->limbs[round]);
        multiply_add(writer, &sum, &prime,
                     WRITE_WORD(writer, "mul.lo.u32", sum.limbs[0].text, word_constant(modulus_inverse).text));
        for (unsigned i = 0; i < LIMBS; i++)
            sum.limbs[i] = sum.limbs[i + 1];
        sum.limbs[LIMBS] = word_constant(0);
    }
    return reduce(writer, sum);
}

static struct number field_add(struct writer *writer, const struct number *a, const struct number *b)
{
    struct number sum = constant_number(NULL);
    for (unsigned i = 0; i < LIMBS; i++) {
        const char *opcode = i == 0 ? "add.cc.u32" : i < LIMBS - 1 ? "addc.cc.u32" : "addc.u32";
        sum.limbs[i] = WRITE_WORD(writer, opcode, a->limbs[i].text, b->limbs[i].text);
    }
    return reduce(writer, sum);
}

void generate_bigint(struct text *source, uint32_t size, uint64_t seed)
{
    struct random random = {seed};
    struct writer writer = {0};
    struct number pool[LIVE_NUMBERS];
    for (unsigned n = 0; n < LIVE_NUMBERS; n++) {
        pool[n] = constant_number(NULL);
        for (unsigned i = 0; i < LIMBS; i++)
            pool[n].limbs[i] = write_random_word(&writer, n * LIMBS + i);
        /* Below the modulus. */
        pool[n].limbs[LIMBS - 1] = WRITE_WORD(&writer, "shr.u32", pool[n].limbs[LIMBS - 1].text, "3");
    }

    while (writer.statements < size) {
        uint32_t picks[2];
        random_distinct(&random, LIVE_NUMBERS, picks, 2);
        struct number *a = &pool[picks[0]], *b = &pool[picks[1]];
        *a = random_below(&random, 4) ? field_multiply(&writer, a, b) : field_add(&writer, a, b);
    }

    struct value folded[2] = {pool[0].limbs[0], pool[0].limbs[1]};
    for (unsigned i = 2; i < LIVE_NUMBERS * LIMBS; i++)
        folded[i % 2] = WRITE_WORD(&writer, "xor.b32", folded[i % 2].text, pool[i / LIMBS].limbs[i % LIMBS].text);
    writer_finish(&writer, folded, 2, source);
}
