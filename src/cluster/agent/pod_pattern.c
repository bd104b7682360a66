#include "cluster/agent/pod_pattern.h"

#include "base/match.h"

#define IN_NAMESPACES "abcdefghijklmnopqrstuvwxyz0123456789-"
#define GENERATED "bcdfghjklmnpqrstvwxyz0123456789"
#define OWN_NAMESPACE "glim-system"

enum {
    LONGEST_NAME = 253
};

bool pod_pattern_check(const char *pattern, struct error *error)
{
    const size_t length = starts_with(pattern, "*/") ? 1 : strspn(pattern, IN_NAMESPACES);
    const char *pods = pattern + length + (pattern[length] == '/');
    if (!length || pattern[length] != '/' || !*pods || pods[strspn(pods, IN_NAMESPACES ".*")])
        return fail(error, "--record takes NAMESPACE/PODS, as in shop/web-*-* or shop/*, not '%s'", pattern);
    return true;
}

/* fits[i] is whether the pattern so far fits the first i characters. */
static bool name_matches(const char *pattern, const char *name)
{
    const size_t length = strlen(name);
    bool fits[LONGEST_NAME + 1] = {true};
    if (length > LONGEST_NAME)
        return false;
    for (; *pattern; pattern++) {
        bool before = fits[0];
        fits[0] = false;
        for (size_t i = 1; i <= length; i++) {
            const bool now = *pattern == '*' ? (before || fits[i - 1]) && strchr(GENERATED, name[i - 1])
                                             : before && *pattern == name[i - 1];
            before = fits[i];
            fits[i] = now;
        }
    }
    return fits[length];
}

bool pod_pattern_matches(const char *pattern, const char *namespace, const char *name)
{
    const size_t length = strcspn(pattern, "/");
    const char *pods = pattern + length + 1;
    return !same(namespace, OWN_NAMESPACE) &&
           (*pattern == '*' || (strlen(namespace) == length && memcmp(namespace, pattern, length) == 0)) &&
           (same(pods, "*") || name_matches(pods, name));
}
