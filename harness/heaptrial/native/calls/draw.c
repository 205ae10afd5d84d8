#include "draw.h"

uint64_t draw_state;
