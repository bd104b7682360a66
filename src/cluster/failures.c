#include "cluster/failures.h"

#include "base/match.h"

enum {
    USAGE_STATUS = 2
};

void failures_add(struct failures *failures, const char *source, const char *node, const struct error *reason,
                  int status)
{
    const char *place = arena_format(&failures->arena, "%s%s%s", source, *node ? " on node " : "", node);
    if (!failures->count++) {
        failures->first = *reason;
        failures->first_source = place;
        failures->status = status;
    }
    failures->differ |= strcmp(failures->first.text, reason->text) != 0;
    vec_push(&failures->held, arena_format(&failures->arena, "%s failed: %.*s", place,
                                           (int)strcspn(reason->text, "\n"), reason->text));
}

void failures_release(struct failures *failures, struct outcome *outcome)
{
    vec_each (sentence, &failures->held)
        outcome_note_gap(outcome, "%s", *sentence);
    failures->held.count = 0;
}

int failures_conclude(const struct failures *failures, struct error *error)
{
    *error = failures->first;
    if (!failures->count)
        error_set(error, "it was interrupted before any container answered");
    else if (failures->differ)
        error_add_context(error, "all %zu containers failed; %s", failures->count, failures->first_source);
    error->has_excerpt = failures->first.has_excerpt;
    return failures->status == USAGE_STATUS ? USAGE_STATUS : EXIT_FAILURE;
}

void failures_free(struct failures *failures)
{
    vec_free(&failures->held);
    arena_free(&failures->arena);
}
