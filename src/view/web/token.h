/* The secret that every request to the server must bring. */
#pragma once

#include "base/error.h"

#include <stddef.h>

enum {
    LONGEST_TOKEN = 256
};

struct token {
    char text[LONGEST_TOKEN + 1];
};

/* A random one if `fixed` is NULL. An error never quotes the token. */
bool token_make(struct token *token, const char *fixed, struct error *error);
/* The time that it takes does not depend on the token. */
bool token_matches(const struct token *token, const char *offered, size_t length);
