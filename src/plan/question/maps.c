/* A script's maps. They all live in one hash table in the kernel, but for those with keys that only user
 * space can compare: each update of one of those is a record. */
#include "base/match.h"
#include "plan/question/compiler.h"

enum {
    TALLY_SIZE = 24,
    MAP_LIMIT = 1024,
    MOST_LINEAR_BUCKETS = 1000,
    MOST_BITS = 5
};

static const char *const aggregations[] = {
    [MAP_COUNT] = "count", [MAP_SUM] = "sum",     [MAP_MIN] = "min",   [MAP_MAX] = "max",
    [MAP_AVG] = "avg",     [MAP_STATS] = "stats", [MAP_HIST] = "hist", [MAP_LHIST] = "lhist"};

struct map *map_create(struct compiler *compiler, const char *name)
{
    struct map *map = arena_new(compiler->arena, struct map);
    map->public = (struct script_map){.name = name, .id = (uint32_t)compiler->question->maps.count + 1};
    vec_push(&compiler->question->maps, map);
    learn_size(compiler, &compiler->key_size, WORD);
    learn_size(compiler, &compiler->value_size, TALLY_SIZE);
    compiler->learned = true;
    return map;
}

struct map *map_named(struct scope *scope, const struct node *node)
{
    struct compiler *compiler = scope->compiler;
    vec_each (map, &compiler->question->maps)
        if (same((*map)->public.name, node->text))
            return *map;
    if (!compiler->has_maps || compiler->question->maps.count == MAP_LIMIT) {
        report(scope, node,
               compiler->has_maps ? "a script has at most %d maps" : "maps exist only in scripts", MAP_LIMIT);
        return NULL;
    }
    struct map *map = map_create(compiler, node->text);
    map->first_use = arena_copy(compiler->arena, &node->span, sizeof node->span);
    return map;
}

static void note_feeder(struct scope *scope, struct map *map)
{
    vec_each (feeder, &map->feeders)
        if (*feeder == scope->probe)
            return;
    if (scope->probe)
        vec_push(&map->feeders, scope->probe);
}

static bool assign_kind(struct scope *scope, const struct node *node, struct map *map, enum map_kind kind)
{
    if (map->assigned && map->public.kind != kind)
        return refuse(scope, node, "%s is assigned both %s%s and %s%s", map->public.name,
                      kind ? aggregations[kind] : "a value", kind ? "()" : "",
                      map->public.kind ? aggregations[map->public.kind] : "a value",
                      map->public.kind ? "()" : "");
    map->public.kind = kind;
    learn_flag(scope->compiler, &map->assigned);
    return true;
}

static struct result *compile_keys(struct scope *scope, const struct node *first, size_t *count)
{
    if (first && !first->next && first->kind == NODE_TUPLE)
        first = first->a;
    struct result *keys = arena_array(scope->compiler->arena, struct result, list_length(first));
    for (*count = 0; first; first = first->next)
        if (!compile_expression(scope, first, &keys[(*count)++]))
            return NULL;
    if (*count == 1 && keys->kind == RESULT_FLAT && keys->shape.kind == SHAPE_TUPLE &&
        keys->shape.look == LOOK_PLAIN) {
        *count = keys->shape.count;
        return keys->parts;
    }
    return keys;
}

/* Keys are computed first and copied afterwards, since one may use this very map. */
static bool put_key(struct scope *scope, const struct node *node, struct map *map, struct result *keys,
                    size_t count)
{
    if (map->in_user_space)
        return refuse(
            scope, node,
            "%s has a stack or a deep value as its key, so it can only be added to, printed and cleared",
            map->public.name);
    for (size_t i = 0; i < count; i++)
        if (!to_flat(scope, &keys[i]))
            return false;
    struct result tuple = tuple_result(scope, node, keys, count);
    if (!shape_admit(scope->compiler, &map->key, &tuple.shape))
        return refuse(scope, node, "%s is used with different kinds or numbers of keys", map->public.name);
    learn_size(scope->compiler, &scope->compiler->key_size, WORD + (uint64_t)map->key.size);
    store_flat(scope, &map->key, map->buffer + WORD, &tuple);
    return true;
}

static struct map *address(struct scope *scope, const struct node *node, const struct node *keys)
{
    struct map *map = map_named(scope, node);
    size_t count;
    struct result *compiled = map ? compile_keys(scope, keys, &count) : NULL;
    return compiled && put_key(scope, node, map, compiled, count) ? map : NULL;
}

static struct vm_instruction on_map(const struct map *map, enum vm_operation operation, uint32_t bytes,
                                    uint32_t size)
{
    return (struct vm_instruction){.operation = operation,
                                   .b = VM_ZERO,
                                   .c = VM_ZERO,
                                   .offset = map->buffer,
                                   .size = size,
                                   .tag = map->public.id,
                                   .count = bytes};
}

static struct vm_instruction on_length(struct scope *scope, const struct map *map,
                                       enum vm_operation operation, uint32_t bytes, uint32_t size)
{
    struct vm_instruction instruction = on_map(map, operation, bytes, size);
    instruction.offset = scope->compiler->empty_key;
    instruction.b = register_with(scope, immediate(MAP_LENGTH_BUCKET));
    return instruction;
}

/* Runs an instruction that may add or delete the key in the map's buffer, and keeps the map's length for
 * len(). */
static void change_entry(struct scope *scope, const struct map *map, struct vm_instruction instruction,
                         struct label *failed)
{
    const bool deletes = instruction.operation == VM_MAP_DELETE;
    struct label absent = {0};
    uint8_t change = map->is_counted ? new_register(scope) : VM_ZERO;
    if (map->is_counted) {
        emit_move(scope->code, change, immediate(!deletes));
        emit_to(scope->code, &absent, on_map(map, VM_MAP_LOAD, new_scratch(scope, WORD), 0));
        emit_move(scope->code, change, immediate(deletes ? UINT64_MAX : 0));
        place_label(scope->code, &absent);
    }
    emit_to(scope->code, failed, instruction);
    if (!map->is_counted)
        return;
    instruction = on_length(scope, map, VM_MAP_TALLY, scope->compiler->zeros, 0);
    instruction.c = change;
    emit(scope->code, instruction);
}

static void tally(struct scope *scope, const struct node *node, struct map *map, struct operand bucket,
                  struct operand amount)
{
    struct vm_instruction instruction = on_map(map, VM_MAP_TALLY, scope->compiler->zeros, 0);
    instruction.b = register_with(scope, bucket);
    instruction.c = register_with(scope, amount);
    instruction.flags =
        map->public.kind == MAP_MIN || map->public.kind == MAP_MAX || map->public.kind == MAP_LATENCY
            ? VM_KEEPS_LARGEST
            : 0;
    change_entry(scope, map, instruction, on_failure(scope, node, FAILED_MAP_FULL));
}

bool map_tally(struct scope *scope, const struct node *node, struct map *map, struct result *keys,
               size_t count, struct operand bucket, struct operand amount)
{
    note_feeder(scope, map);
    for (size_t i = 0; i < count; i++)
        if (keys[i].kind == RESULT_USER_STACK || is_deep(&keys[i], false))
            learn_flag(scope->compiler, &map->in_user_space);
    if (!map->in_user_space) {
        if (!put_key(scope, node, map, keys, count))
            return false;
        tally(scope, node, map, bucket, amount);
        return true;
    }
    struct effect_builder builder;
    struct result numbers[] = {integer_result(node, bucket, false), integer_result(node, amount, false)};
    effect_begin(&builder, scope, EFFECT_TALLY);
    builder.effect->map = map;
    bool ok = effect_add(&builder, &numbers[0], false) && effect_add(&builder, &numbers[1], false);
    for (size_t i = 0; ok && i < count; i++)
        ok = effect_add(&builder, &keys[i], false);
    effect_end(&builder, (struct action){.kind = ACTION_EFFECT}, 0);
    return ok;
}

static bool tally_under_keys(struct scope *scope, const struct node *node, struct map *map,
                             struct operand bucket, struct operand amount)
{
    size_t count;
    struct result *keys = compile_keys(scope, node->a, &count);
    return keys && map_tally(scope, node, map, keys, count, bucket, amount);
}

static bool admit_value(struct scope *scope, const struct node *node, struct map *map,
                        const struct result *value)
{
    if (!assign_kind(scope, node, map, MAP_VALUE))
        return false;
    if (!shape_admit(scope->compiler, &map->value, &value->shape))
        return refuse(scope, node, "%s holds %s, and this is %s", map->public.name, shape_name(&map->value),
                      result_name(value));
    learn_size(scope->compiler, &scope->compiler->value_size, map->value.size);
    map->public.is_signed = map->value.is_signed;
    return true;
}

bool map_add(struct scope *scope, const struct node *node, struct operand amount, bool is_signed)
{
    struct map *map = map_named(scope, node);
    struct result number = integer_result(node, amount, is_signed);
    return map && admit_value(scope, node, map, &number) &&
           tally_under_keys(scope, node, map, immediate(0), amount);
}

static bool names_strand(const struct node *node)
{
    return node->kind == NODE_NAME && is_one_of(node->text, "tid goid");
}

bool map_store(struct scope *scope, const struct node *node, struct result *value)
{
    struct map *map = map_named(scope, node);
    if (!map || !to_flat(scope, value) || !admit_value(scope, node, map, value))
        return false;
    note_feeder(scope, map);
    uint32_t bytes = new_scratch(scope, scope->compiler->value_size);
    store_flat(scope, &map->value, bytes, value);
    if (!address(scope, node, node->a))
        return false;
    map->is_transient |= find_node(node->a, names_strand) != NULL;
    map->public.is_assigned = true;
    change_entry(scope, map, on_map(map, VM_MAP_STORE, bytes, 0), on_failure(scope, node, FAILED_MAP_FULL));
    return true;
}

static struct operand read_aggregate(struct scope *scope, const struct map *map, uint32_t bytes)
{
    enum map_kind kind = map->public.kind;
    struct operand count = get_word(scope, bytes + WORD),
                   value = kind == MAP_COUNT
                               ? count
                               : get_word(scope, bytes + (kind == MAP_MIN || kind == MAP_MAX ? 2 * WORD : 0));
    struct label empty = {0};
    emit_branch(scope->code, VM_JUMP_EQUAL, count.reg, immediate(0), &empty);
    if (kind == MAP_MIN || kind == MAP_MAX)
        emit_calculation(scope->code, VM_XOR, value.reg, value.reg, immediate(extreme_mask(&map->public)));
    else if (kind == MAP_AVG)
        emit(scope->code, (struct vm_instruction){.operation = VM_DIVIDE,
                                                  .a = value.reg,
                                                  .b = value.reg,
                                                  .c = count.reg,
                                                  .flags = map->public.is_signed ? VM_SIGNED : 0});
    place_label(scope->code, &empty);
    return value;
}

bool map_load(struct scope *scope, const struct node *node, struct result *out)
{
    struct map *map = map_named(scope, node);
    /* Until a map's type is known, what uses it waits for a later pass. Only one that feeds on itself is
     * guessed at. */
    if (map && !map->assigned && !scope->compiler->guesses)
        return refuse(scope, node, "the type of %s is not known", node->text);
    if (!map || !address(scope, node, node->a))
        return false;
    if (map->public.kind > MAP_AVG)
        return refuse(scope, node, "%s holds %s(), which can only be printed", node->text,
                      aggregations[map->public.kind]);
    uint32_t size = map->public.kind == MAP_VALUE ? map->value.size : TALLY_SIZE,
             bytes = new_scratch(scope, size);
    emit(scope->code, on_map(map, VM_MAP_LOAD, bytes, size));
    if (!map->assigned)
        *out = integer_result(node, immediate(0), true);
    else if (map->public.kind == MAP_VALUE)
        *out = load_flat(scope, node, &map->value, bytes);
    else
        *out = integer_result(node, read_aggregate(scope, map, bytes),
                              map->public.is_signed || map->public.kind == MAP_COUNT);
    /* A pointer's type belongs to one file, and means nothing in another's probes. */
    if (out->shape.from_source && !scope->watched)
        *out = integer_result(node, out->operand, out->shape.is_signed);
    return true;
}

static enum map_kind aggregation_of(const struct node *node)
{
    for (size_t kind = MAP_COUNT; node->kind == NODE_CALL && kind < COUNT_OF(aggregations); kind++)
        if (same(node->text, aggregations[kind]))
            return (enum map_kind)kind;
    return MAP_VALUE;
}

bool is_aggregation(const struct node *node)
{
    return aggregation_of(node) != MAP_VALUE;
}

static bool linear_bucket(struct scope *scope, const struct node *call, struct script_map *map,
                          struct operand value, struct operand *bucket)
{
    const struct node *first = call->a->next;
    int64_t low, high, step, span;
    if (!compile_constant(scope, first, &low) || !compile_constant(scope, first->next, &high) ||
        !compile_constant(scope, first->next->next, &step))
        return false;
    if (step < 1 || __builtin_sub_overflow(high, low, &span) || span < step ||
        span / step > MOST_LINEAR_BUCKETS)
        return refuse(scope, call,
                      "lhist(value, min, max, step) needs from 1 to %d steps between min and max",
                      MOST_LINEAR_BUCKETS);
    if (map->step && (map->low != low || map->high != high || map->step != step))
        return refuse(scope, call, "%s already has other bounds", map->name);
    *map = (struct script_map){map->name,  map->id,      map->kind,   map->is_signed,
                               .low = low, .high = high, .step = step};
    struct label done = {0};
    uint8_t number = register_with(scope, value), index = new_register(scope), below = new_register(scope);
    emit_move(scope->code, index, immediate(0));
    emit(scope->code, (struct vm_instruction){.operation = VM_LESS,
                                              .a = below,
                                              .b = number,
                                              .c = VM_ZERO,
                                              .flags = VM_SIGNED,
                                              .value = (uint64_t)low});
    emit_branch(scope->code, VM_JUMP_UNEQUAL, below, immediate(0), &done);
    emit_move(scope->code, index, in_register(number, -(uint64_t)low));
    emit_calculation(scope->code, VM_DIVIDE, index, index, immediate((uint64_t)step));
    emit_move(scope->code, index, in_register(index, 1));
    emit_branch(scope->code, VM_JUMP_BELOW, index, immediate((uint64_t)(span / step) + 1), &done);
    emit_move(scope->code, index, immediate((uint64_t)(span / step) + 1));
    place_label(scope->code, &done);
    *bucket = in_register(index, 0);
    return true;
}

struct operand logarithmic_bucket(struct scope *scope, struct operand value, uint32_t bits)
{
    uint8_t index = new_register(scope);
    emit(scope->code,
         (struct vm_instruction){
             .operation = VM_BUCKET, .a = index, .c = value.reg, .size = bits, .value = value.constant});
    return in_register(index, 0);
}

bool map_aggregate(struct scope *scope, const struct node *node, const struct node *call)
{
    enum map_kind kind = aggregation_of(call);
    const size_t arity = kind == MAP_COUNT ? 0 : kind == MAP_LHIST ? 4 : 1;
    struct map *map = map_named(scope, node);
    struct result value = literal_result(call, 0);
    if (!map || !assign_kind(scope, node, map, kind) ||
        !check_arity(scope, call, arity, arity + (kind == MAP_HIST)) ||
        (arity && !compile_integer(scope, call->a, &value)))
        return false;
    if (arity && value.shape.is_signed)
        learn_flag(scope->compiler, &map->public.is_signed);
    struct operand bucket = immediate(0), amount = value.operand;
    int64_t bits = 0;
    if (kind == MAP_LHIST && !linear_bucket(scope, call, &map->public, value.operand, &bucket))
        return false;
    if (kind == MAP_HIST) {
        if (call->a->next && (!compile_constant(scope, call->a->next, &bits) || bits < 0 || bits > MOST_BITS))
            return refuse(scope, call->a->next, "hist() splits each power of two by 0 to %d bits", MOST_BITS);
        learn_size(scope->compiler, &map->public.bits, (uint64_t)bits);
        bucket = logarithmic_bucket(scope, value.operand, map->public.bits);
    }
    if (kind == MAP_MIN || kind == MAP_MAX)
        amount = calculate(scope, VM_XOR, amount, immediate(extreme_mask(&map->public)));
    return tally_under_keys(scope, node, map, bucket, amount);
}

static bool compile_length(struct scope *scope, const struct node *call, struct map *map, struct result *out)
{
    uint32_t bytes = new_scratch(scope, WORD);
    learn_flag(scope->compiler, &map->is_counted);
    emit(scope->code, on_length(scope, map, VM_MAP_LOAD, bytes, WORD));
    *out = integer_result(call, get_word(scope, bytes), true);
    return true;
}

bool map_function(struct scope *scope, const struct node *call, struct result *out)
{
    const struct node *node = call->a;
    if (!node || node->kind != NODE_MAP)
        return refuse(scope, call, "%s() needs a map first", call->text);
    struct map *map = map_named(scope, node);
    if (map && (map->public.kind >= MAP_HIST || map->in_user_space))
        return refuse(scope, call, "%s() does not work on a histogram, or with stacks as keys; clear() does",
                      call->text);
    if (map && out && same(call->text, "len"))
        return compile_length(scope, call, map, out);
    if (!map || !address(scope, node, node->a ? node->a : node->next))
        return false;
    if (!out) {
        map->is_transient |= map->public.kind == MAP_VALUE && map->assigned;
        change_entry(scope, map, on_map(map, VM_MAP_DELETE, 0, 0), NULL);
        /* The older spelling deletes several entries. */
        return !node->a || !node->next ||
               map_function(
                   scope,
                   &(struct node){.kind = NODE_CALL, .span = call->span, .text = call->text, .a = node->next},
                   NULL);
    }
    struct label absent = {0};
    uint8_t present = new_register(scope);
    emit_move(scope->code, present, immediate(0));
    emit_to(scope->code, &absent, on_map(map, VM_MAP_LOAD, new_scratch(scope, WORD), 0));
    emit_move(scope->code, present, immediate(1));
    place_label(scope->code, &absent);
    *out = integer_result(call, in_register(present, 0), true);
    return true;
}
