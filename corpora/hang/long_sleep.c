/* A retry delay has grown to an hour. */
#include "cases.h"

STEP void back_off(void) { sleep(3600); }

int main(void) { return reap(IN_CHILD(back_off())); }
