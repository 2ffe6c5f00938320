/* The scheduling bits, which lie in the same place in every instruction. */
#include "sass/instruction.h"

/* Positions in the word's high half. */
enum { STALL = 41, STAY = 45, WRITE_SCOREBOARD = 46, READ_SCOREBOARD = 49, WAIT = 52, REUSE = 58, END = 62 };

struct sass_control sass_control_of(struct sass_word word)
{
    return (struct sass_control){
        .stall = word.high >> STALL & 15,
        .stay = word.high >> STAY & 1,
        .write_scoreboard = word.high >> WRITE_SCOREBOARD & 7,
        .read_scoreboard = word.high >> READ_SCOREBOARD & 7,
        .wait = word.high >> WAIT & 63,
        .reuse = word.high >> REUSE & 15,
    };
}

struct sass_word sass_with_control(struct sass_word word, struct sass_control control)
{
    word.high &= ~((1ULL << END) - (1ULL << STALL));
    word.high |= (control.stall & 15ULL) << STALL | (control.stay & 1ULL) << STAY |
                 (control.write_scoreboard & 7ULL) << WRITE_SCOREBOARD |
                 (control.read_scoreboard & 7ULL) << READ_SCOREBOARD | (control.wait & 63ULL) << WAIT |
                 (control.reuse & 15ULL) << REUSE;
    return word;
}
