#include "target/boot_line.h"

#include "base/arena.h"
#include "base/match.h"
#include "base/memory.h"

#define REDACTED "[redacted]"

static bool names_secret(const char *text)
{
    static const char *const signs[] = {"pass",      "pwd",      "secret",    "token",  "key",     "cred",
                                        "auth",      "psk",      "seed",      "cookie", "private", "cert",
                                        "user-data", "userdata", "user_data", "setenv"};
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        for (const char *at = text; (at = strcasestr(at, signs[i])); at++)
            if (!starts_with(at, "passthrough") && !starts_with(at, "passive") &&
                !starts_with(at, "keymap") && !(at - text >= 2 && starts_with(at - 2, "bypass")))
                return true;
    return false;
}

/* The kernel hands a parameter that it does not know to init, as a variable of its environment. */
static bool is_variable(const char *name)
{
    return !name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")] &&
           !is_one_of(name, "BOOT_IMAGE LANG");
}

/* As in "https://user:word@host", "iscsi:user:word@host" and "https://host/?signature". */
static bool holds_login(const char *value)
{
    const char *colon = strchr(value, ':');
    return colon && strpbrk(colon, "@?");
}

static size_t word_length(const char *word)
{
    size_t length = 0;
    for (bool quoted = false; word[length] && (quoted || word[length] != ' '); length++)
        quoted ^= word[length] == '"';
    return length;
}

void boot_line_redact(struct text *out, const char *line)
{
    CLEANUP(arena_free) struct arena arena = {0};
    bool follows_secret_flag = false; /* among init's arguments: --token WORD */
    for (const char *gap = ""; *(line += strspn(line, " ")); gap = " ") {
        char *value = arena_string(&arena, line, word_length(line));
        line += strlen(value);
        const char *name = strsep(&value, "=");
        if (follows_secret_flag || holds_login(name))
            text_format(out, "%s" REDACTED, gap);
        else if (!value)
            text_format(out, "%s%s", gap, name);
        else if (names_secret(name) || is_variable(name) || holds_login(value) ||
                 (strchr(value, '=') && names_secret(value)))
            text_format(out, "%s%s=" REDACTED, gap, name);
        else
            text_format(out, "%s%s=%s", gap, name, value);
        follows_secret_flag = !value && *name == '-' && names_secret(name);
    }
}
