#include "event/answer.h"

static uint32_t linear_count(const struct script_map *map)
{
    return (uint32_t)(((uint64_t)map->high - (uint64_t)map->low) / (uint64_t)map->step);
}

struct bucket answer_bucket(const struct script_map *map, uint32_t index)
{
    if (!index)
        return (struct bucket){INT64_MIN, map->kind == MAP_LHIST ? map->low - 1 : -1, 0};
    uint64_t step = index - 1;
    if (map->kind == MAP_LHIST) {
        int64_t low = (int64_t)((uint64_t)map->low + step * (uint64_t)map->step);
        return (struct bucket){low, step < linear_count(map) ? low + map->step - 1 : INT64_MAX, 0};
    }
    uint64_t octave = step >> map->bits, shift = octave ? octave - 1 : 0;
    if (shift + map->bits >= 63)
        return (struct bucket){INT64_MAX, INT64_MAX, 0};
    uint64_t low = (low_bits(step, map->bits) | (octave ? UINT64_C(1) << map->bits : 0)) << shift;
    return (struct bucket){(int64_t)low, (int64_t)(low + (UINT64_C(1) << shift) - 1), 0};
}

uint32_t answer_bucket_index(const struct script_map *map, int64_t value)
{
    if (value < (map->kind == MAP_LHIST ? map->low : 0))
        return 0;
    if (map->kind != MAP_LHIST)
        return 1 + (uint32_t)vm_bucket((uint64_t)value, map->bits);
    return 1 + (uint32_t)MIN(((uint64_t)value - (uint64_t)map->low) / (uint64_t)map->step, linear_count(map));
}
