/* The surface is a union of spheres, |p - centre| = radius, seen from straight above. The kernel walks a tree of
 * bounding boxes twice: to find the highest point on the pixel's ray, and to gather the shade that nearby beads cast on
 * that point. The picture spans -1 to 1. */
#include "demo/scene.h"

#include "base/numbers.h"
#include "suite/writer.h"

#include <math.h>
#include <stdlib.h>

enum { LEAF_BEADS = 4 };
/* How far a bead's shade reaches, in radii. */
static const double shade_reach = 2.6;

struct bead {
    double centre[3];
    double radius;
    uint32_t colour;
};

struct pass {
    const char *name;
    double reach;
    void (*write_bead)(struct text *ptx, const struct bead *bead);
};

#define NUMBER(value) float_constant((float)(value)).text

static const char prologue[] = ".version 7.0\n.target sm_75\n.address_size 64\n\n"
                               ".visible .entry draw(.param .u64 pixels, .param .u32 side)\n{\n"
                               ".reg .f32 x, y, z, nx, ny, nz, lx, ly, lz, dx, dy, dz, a, b, scale;\n"
                               ".reg .f32 light, diffuse, gloss;\n"
                               ".reg .b32 column, row, width, word, colour, pixel;\n"
                               ".reg .b64 address;\n.reg .pred p;\n"
                               "ld.param.u32 width, [side];\n"
                               "cvt.rn.f32.u32 a, width;\ndiv.rn.f32 scale, 2.0, a;\n";

/* The ground, until a bead rises above it. */
static const char ground[] = "mov.f32 dz, 0.0;\nmov.f32 z, 0.0;\nmov.f32 nx, 0.0;\nmov.f32 ny, 0.0;\nmov.f32 nz, 1.0;\n"
                             "mov.b32 colour, 0x3a2420;\n";

/* Shade is gathered along a direction between the normal and the lamp, so that it falls away from the lamp. */
static const char between_passes[] = "mul.f32 a, nx, nx;\nfma.rn.f32 a, ny, ny, a;\nfma.rn.f32 a, nz, nz, a;\n"
                                     "sqrt.rn.f32 a, a;\n"
                                     "div.rn.f32 nx, nx, a;\ndiv.rn.f32 ny, ny, a;\ndiv.rn.f32 nz, nz, a;\n"
                                     "add.f32 lx, nx, -0.45;\nadd.f32 ly, ny, -0.55;\nadd.f32 lz, nz, 0.3;\n"
                                     "mov.f32 light, 1.0;\n";

/* A lamp at the upper left gives the diffuse light and a highlight, its cosine to the 64th power. */
static const char lighting[] = "mul.f32 a, nx, -0.45;\nfma.rn.f32 a, ny, -0.55, a;\nfma.rn.sat.f32 a, nz, 0.70, a;\n"
                               "fma.rn.f32 diffuse, a, 0.95, 0.22;\nmul.f32 diffuse, diffuse, light;\n"
                               "mul.f32 a, nx, -0.244;\nfma.rn.f32 a, ny, -0.298, a;\nfma.rn.sat.f32 a, nz, 0.922, a;\n"
                               "mul.f32 a, a, a;\nmul.f32 a, a, a;\nmul.f32 a, a, a;\n"
                               "mul.f32 a, a, a;\nmul.f32 a, a, a;\nmul.f32 a, a, a;\n"
                               "mul.f32 gloss, a, light;\nmov.b32 pixel, 0xff000000;\n";

static const char epilogue[] = "mad.lo.u32 word, row, width, column;\nld.param.u64 address, [pixels];\n"
                               "mad.wide.u32 address, word, 4, address;\nst.u32 [address], pixel;\nret;\n}\n";

/* From gold in the middle, through coral and violet, to teal at the rim. */
static uint32_t palette(double position)
{
    static const double stops[][3] = {{255, 236, 150}, {255, 176, 50}, {245, 84, 70},
                                      {176, 50, 150},  {70, 90, 220},  {40, 210, 205}};
    const int last = COUNT_OF(stops) - 1;
    double scaled = fmin(fmax(position, 0), 0.999) * last, share = scaled - floor(scaled);
    uint32_t colour = 0;
    for (unsigned i = 0; i < 3; i++)
        colour |= (uint32_t)(stops[(int)scaled][i] * (1 - share) + stops[(int)scaled + 1][i] * share) << 8 * i;
    return colour;
}

/* Each bead is a golden angle on from the last. A wave along the spiral arms swells them and shifts their colour. */
static struct bead place_bead(unsigned index)
{
    double share = (index + 0.5) / SCENE_BEADS, angle = index * M_PI * (3 - sqrt(5));
    double distance = 0.93 * pow(share, 0.72), spacing = sqrt(2 * 0.72 * distance * distance / (index + 0.5));
    double wave = sin(8 * angle + 9 * sqrt(distance)), taper = fmin(1, 0.25 + 4 * (1 - share));
    double radius = spacing * (0.98 + 0.3 * wave) * taper;
    double height = radius + 0.03 * (1 + wave) * sin(M_PI * share);
    return (struct bead){
        {distance * cos(angle), distance * sin(angle), height}, radius, palette(distance * 1.05 - 0.13 * wave)};
}

static void write_hit(struct text *ptx, const struct bead *bead)
{
    text_format(ptx,
                "sub.f32 dx, x, %s;\nsub.f32 dy, y, %s;\n"
                "mul.f32 a, dx, dx;\nfma.rn.f32 a, dy, dy, a;\nsub.f32 a, %s, a;\n"
                "setp.gt.f32 p, a, 0.0;\n@p sqrt.rn.f32 dz, a;\nadd.f32 b, dz, %s;\nsetp.gt.and.f32 p, b, z, p;\n"
                "@p mov.f32 z, b;\n@p mov.f32 nx, dx;\n@p mov.f32 ny, dy;\n@p mov.f32 nz, dz;\n"
                "@p mov.b32 colour, 0x%06x;\n",
                NUMBER(bead->centre[0]), NUMBER(bead->centre[1]), NUMBER(bead->radius * bead->radius),
                NUMBER(bead->centre[2]), bead->colour);
}

static void write_shade(struct text *ptx, const struct bead *bead)
{
    double reach = shade_reach * bead->radius;
    text_format(
        ptx,
        "sub.f32 dx, %s, x;\nsub.f32 dy, %s, y;\nsub.f32 dz, %s, z;\n"
        "mul.f32 a, dx, dx;\nfma.rn.f32 a, dy, dy, a;\nfma.rn.f32 a, dz, dz, a;\nfma.rn.sat.f32 a, a, %s, 1.0;\n"
        "mul.f32 b, dx, lx;\nfma.rn.f32 b, dy, ly, b;\nfma.rn.f32 b, dz, lz, b;\nmul.sat.f32 b, b, %s;\n"
        "mul.f32 a, a, a;\nmul.f32 a, a, b;\nfma.rn.f32 a, a, -1.0, 1.0;\nmul.f32 light, light, a;\n",
        NUMBER(bead->centre[0]), NUMBER(bead->centre[1]), NUMBER(bead->centre[2]), NUMBER(-1 / (reach * reach)),
        NUMBER(0.7 / bead->radius));
}

static int compare_along(const void *left, const void *right, void *axis)
{
    double a = ((const struct bead *)left)->centre[*(int *)axis];
    double b = ((const struct bead *)right)->centre[*(int *)axis];
    return (a > b) - (a < b);
}

/* `node` numbers the tree as a heap does. */
static void write_tree(struct text *ptx, const struct pass *pass, struct bead *beads, size_t count, unsigned node)
{
    double low[2] = {INFINITY, INFINITY}, high[2] = {-INFINITY, -INFINITY};
    for (size_t i = 0; i < count; i++)
        for (unsigned axis = 0; axis < 2; axis++) {
            low[axis] = fmin(low[axis], beads[i].centre[axis] - pass->reach * beads[i].radius);
            high[axis] = fmax(high[axis], beads[i].centre[axis] + pass->reach * beads[i].radius);
        }
    text_format(ptx,
                "setp.lt.f32 p, x, %s;\nsetp.gt.or.f32 p, x, %s, p;\n"
                "setp.lt.or.f32 p, y, %s, p;\nsetp.gt.or.f32 p, y, %s, p;\n@p bra %s%u;\n",
                NUMBER(low[0]), NUMBER(high[0]), NUMBER(low[1]), NUMBER(high[1]), pass->name, node);
    if (count <= LEAF_BEADS) {
        for (size_t i = 0; i < count; i++)
            pass->write_bead(ptx, &beads[i]);
    } else {
        int longer = high[1] - low[1] > high[0] - low[0];
        qsort_r(beads, count, sizeof *beads, compare_along, &longer);
        write_tree(ptx, pass, beads, count / 2, 2 * node);
        write_tree(ptx, pass, beads + count / 2, count - count / 2, 2 * node + 1);
    }
    text_format(ptx, "%s%u:\n", pass->name, node);
}

static void write_coordinate(struct text *ptx, const char *index, char axis)
{
    text_format(ptx,
                "mov.u32 %s, %%ctaid.%c;\nmov.u32 word, %%ntid.%c;\nmov.u32 pixel, %%tid.%c;\n"
                "mad.lo.u32 %s, %s, word, pixel;\ncvt.rn.f32.u32 a, %s;\nfma.rn.f32 %c, a, scale, -1.0;\n",
                index, axis, axis, axis, index, index, index, axis);
}

/* Squaring and the square root stand in for the sRGB curve. */
static void write_channel(struct text *ptx, unsigned shift)
{
    text_format(ptx,
                "bfe.u32 word, colour, %u, 8;\ncvt.rn.f32.u32 a, word;\nmul.f32 a, a, %s;\nmul.f32 a, a, a;\n"
                "fma.rn.sat.f32 a, a, diffuse, gloss;\nsqrt.rn.f32 a, a;\nmul.f32 a, a, 255.0;\n"
                "cvt.rni.u32.f32 word, a;\nbfi.b32 pixel, word, pixel, %u, 8;\n",
                shift, NUMBER(1 / 255.0), shift);
}

void scene_generate(struct text *ptx)
{
    struct bead beads[SCENE_BEADS];
    for (unsigned i = 0; i < SCENE_BEADS; i++)
        beads[i] = place_bead(i);

    text_put(ptx, prologue);
    write_coordinate(ptx, "column", 'x');
    write_coordinate(ptx, "row", 'y');
    text_put(ptx, ground);
    write_tree(ptx, &(struct pass){"past_hits", 1, write_hit}, beads, SCENE_BEADS, 1);
    text_put(ptx, between_passes);
    write_tree(ptx, &(struct pass){"past_shade", shade_reach, write_shade}, beads, SCENE_BEADS, 1);
    text_put(ptx, lighting);
    for (unsigned shift = 0; shift < 24; shift += 8)
        write_channel(ptx, shift);
    text_put(ptx, epilogue);
}
