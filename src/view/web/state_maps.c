#include "view/digest/parts.h"
#include "view/json.h"
#include "view/json_map.h"
#include "view/ranking.h"
#include "view/values.h"
#include "view/web/state.h"

enum {
    MOST_ENTRIES = 500,
    MOST_KEYED_HEATS = 8,
};

static void write_heat(struct text *out, const struct value *key, const struct heat *heat)
{
    text_add(out, key ? ",{\"key\":" : "{\"key\":null");
    if (key)
        values_write_json(out, key, false);
    json_number(out, "start", heat->first * heat->step);
    json_number(out, "step", heat->step);
    text_add(out, ",\"rows\":[");
    vec_each (row, &heat->rows) {
        text_add(out, row == heat->rows.items ? "[" : ",[");
        json_write_edges(out, row->low, row->high);
        text_char(out, ']');
    }
    text_add(out, "],\"columns\":[");
    vec_each (column, &heat->columns) {
        text_add(out, column == heat->columns.items ? "[" : ",[");
        for (size_t i = 0; i < heat->rows.count; i++) {
            const size_t number = heat->rows.items[i].number;
            if (number >= column->count || column->items[number] <= 0)
                continue;
            text_add(out, out->bytes[out->length - 1] == '[' ? "" : ",");
            text_unsigned(out, i);
            text_char(out, ',');
            text_signed(out, column->items[number]);
        }
        text_char(out, ']');
    }
    text_add(out, "]}");
}

static int by_total(const void *left, const void *right)
{
    return COMPARE(((const struct keyed_heat *)right)->heat.total,
                   ((const struct keyed_heat *)left)->heat.total);
}

static void write_heats(struct text *out, const struct digest *digest, struct digest_slot *slot)
{
    struct heats *heats = &slot->heats;
    if (!slot->is_of_events && !slot->has_history)
        return text_add(out, ",\"heat\":[]");
    text_add(out, ",\"heat\":[");
    if (heats->all.step) {
        heats_reach(heats, slot->is_of_events ? digest->facts.duration : slot->heated_until);
        write_heat(out, NULL, &heats->all);
    }
    vec_sort(&heats->keyed, by_total);
    for (size_t i = 0; i < MIN(heats->keyed.count, MOST_KEYED_HEATS); i++)
        write_heat(out, heats->keyed.items[i].key, &heats->keyed.items[i].heat);
    text_char(out, ']');
}

static void write_map(struct text *out, struct digest *digest, size_t index)
{
    CLEANUP(arena_free) struct arena arena = {0};
    const struct answer answer = digest_map(digest, index, &arena).answer;
    CLEANUP(ranking_free) struct ranking ranking = ranking_largest(&answer, MOST_ENTRIES);
    if (answer.lacks_keys)
        digest_note_gap(digest, "%s has too many keys to add up, so some are left out.", answer.map->name);
    if (!answer.count && answer.map->is_assigned && answer.map->kind == MAP_VALUE && digest->facts.has_ended)
        return;
    text_add(out, out->bytes[out->length - 1] == '[' ? "{\"omitted\":" : ",{\"omitted\":");
    text_unsigned(out, answer.count - ranking.count);
    json_write_ranked(out, &answer, &ranking);
    if (answer.map->kind >= MAP_HIST)
        write_heats(out, digest, &digest->slots.items[index]);
    text_char(out, '}');
}

void state_write_maps(struct text *out, struct digest *digest)
{
    text_add(out, ",\"maps\":[");
    for (size_t i = 0; i < digest_map_count(digest); i++)
        write_map(out, digest, i);
    text_char(out, ']');
}
