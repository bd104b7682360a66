/* The bytecode that walks a Go map. */
#pragma once

#include "lang/go_types.h"
#include "plan/routines.h"

/* Emits the body of the map's routine. Its chunk holds the map's length, then entries, each a key and a
 * value. */
void go_map_capture(struct routines *routines, struct type *map);

struct go_map_search {
    const struct go_map_layout *layout;
    uint8_t header; /* the register that points to the map */
    /* Emits code that goes to `unequal` unless the key at the address in that register is the one. It may use
     * any register from GO_MAP_REGISTERS_END on. */
    void (*compare)(void *context, uint8_t key, struct label *unequal);
    void *context;
    struct label *missing, *unreadable, *too_large;
};

enum {
    GO_MAP_REGISTERS_END = VM_FIRST_TEMPORARY + 16
};

/* glim does not hash as Go does, so this looks at each entry. Returns the register with the value's address.
 */
uint8_t go_map_search(struct code *code, const struct go_map_search *search);
