#include "view/web/token.h"

#include "base/memory.h"
#include "base/text.h"

#include <errno.h>
#include <sys/random.h>

#define ADVICE "make one with `openssl rand -hex 16`"
#define URL_SAFE "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~"

enum {
    RANDOM_BYTES = 16,
    SHORTEST_TOKEN = 16,
    LEAST_VARIETY = 5,
};

static bool check(const char *fixed, struct error *error)
{
    const size_t length = strlen(fixed);
    if (length < SHORTEST_TOKEN || length > LONGEST_TOKEN)
        return fail(error, "the token for --web must have from %d to %d characters, and has %zu; " ADVICE,
                    SHORTEST_TOKEN, LONGEST_TOKEN, length);
    if (strspn(fixed, URL_SAFE) < length)
        return fail(error,
                    "the token for --web goes in a URL, so it may hold only letters, digits and - . _ ~, "
                    "which its character %zu is not; " ADVICE,
                    strspn(fixed, URL_SAFE) + 1);
    size_t variety = 0;
    for (const char *at = fixed; *at; at++)
        variety += strchr(fixed, *at) == at;
    return variety >= LEAST_VARIETY ||
           fail(error, "the token for --web is easy to guess: it has under %d different characters; " ADVICE,
                LEAST_VARIETY);
}

bool token_make(struct token *token, const char *fixed, struct error *error)
{
    *token = (struct token){0};
    CLEANUP(text_free) struct text text = {0};
    uint8_t bytes[RANDOM_BYTES];
    if (fixed && !check(fixed, error))
        return false;
    if (fixed)
        text_add(&text, fixed);
    else if (getrandom(bytes, sizeof bytes, 0) == sizeof bytes)
        text_hex(&text, bytes, sizeof bytes);
    else
        return fail_errno(error, errno, "cannot make a random token for --web");
    memcpy(token->text, text_string(&text), text.length);
    return true;
}

bool token_matches(const struct token *token, const char *offered, size_t length)
{
    if (length > LONGEST_TOKEN || memchr(offered, 0, length))
        return false;
    volatile char difference = 0;
    for (size_t i = 0; i < sizeof token->text; i++)
        difference = (char)(difference | (token->text[i] ^ (i < length ? offered[i] : 0)));
    return !difference;
}
