#include "event/message.h"

#include "base/escape.h"
#include "base/match.h"
#include "lang/go_messages.h"

#include <arpa/inet.h>
#include <ctype.h>

enum outcome {
    WRITTEN,
    EMPTY,
    IMPOSSIBLE
};

struct writer {
    const struct module *module;
    struct text text;
    size_t cut_at; /* where the first piece that was cut ends, if `cut` */
    bool cut;
};

static enum outcome expand(struct writer *writer, const char *template, const char *end,
                           const struct value *value);

static enum outcome write_string(struct writer *writer, const struct value *value)
{
    text_append(&writer->text, value->bytes, value->size);
    if (value->cut && !writer->cut) {
        writer->cut = true;
        writer->cut_at = writer->text.length;
    }
    return value->size || value->cut ? WRITTEN : EMPTY;
}

/* Go and glim quote printable ASCII alike. */
static enum outcome write_quoted(struct writer *writer, const struct value *value)
{
    if (value->kind != VALUE_STRING || value->cut)
        return IMPOSSIBLE;
    for (size_t i = 0; i < value->size; i++)
        if (!isprint(value->bytes[i]) && value->bytes[i] != '\n' && value->bytes[i] != '\t')
            return IMPOSSIBLE;
    escape_quoted(&writer->text, value->bytes, value->size);
    return WRITTEN;
}

/* Go's table holds the C library's descriptions, without their capitals. */
static enum outcome write_errno(struct writer *writer, const struct value *value)
{
    const char *description = value->kind == VALUE_UNSIGNED && value->number && value->number < 133
                                  ? strerror((int)value->number)
                                  : NULL;
    if (!description || starts_with(description, "Unknown"))
        return IMPOSSIBLE;
    text_char(&writer->text,
              (char)(islower((uint8_t)description[1]) ? tolower((uint8_t)description[0]) : description[0]));
    text_add(&writer->text, description + 1);
    return WRITTEN;
}

static enum outcome write_host(struct writer *writer, const struct value *value)
{
    static const uint8_t holds_v4[12] = {[10] = 0xff, [11] = 0xff};
    if (value->kind == VALUE_NULL)
        return WRITTEN;
    if (value->kind != VALUE_BYTES || value->cut || (value->size != 4 && value->size != 16))
        return IMPOSSIBLE;
    bool v4 = value->size == 4 || memcmp(value->bytes, holds_v4, sizeof holds_v4) == 0;
    char address[INET6_ADDRSTRLEN];
    inet_ntop(v4 ? AF_INET : AF_INET6, value->bytes + (v4 ? value->size - 4 : 0), address, sizeof address);
    text_format(&writer->text, v4 ? "%s" : "[%s]", address);
    return WRITTEN;
}

static enum outcome write_plain(struct writer *writer, const struct value *value)
{
    if (value->kind == VALUE_NULL)
        return EMPTY;
    if (value->kind == VALUE_STRING)
        return write_string(writer, value);
    if (value->kind == VALUE_SIGNED) {
        text_signed(&writer->text, (int64_t)value->number);
        return WRITTEN;
    }
    const struct go_message *message = value->kind == VALUE_TYPED && value->dynamic_type
                                           ? go_message_of(writer->module, value->dynamic_type)
                                           : NULL;
    if (!message)
        return IMPOSSIBLE;
    /* An error within this one has been through message_replace_fields already. */
    if (message->is_error)
        return value->first->is_message ? write_string(writer, value->first) : IMPOSSIBLE;
    return expand(writer, message->template, strchr(message->template, '\0'), value->first) == IMPOSSIBLE
               ? IMPOSSIBLE
               : WRITTEN;
}

static enum outcome write_lines(struct writer *writer, const struct value *list)
{
    if (list->kind != VALUE_LIST || list->cut)
        return IMPOSSIBLE;
    for (const struct value *line = list->first; line; line = line->next) {
        if (write_plain(writer, line) == IMPOSSIBLE)
            return IMPOSSIBLE;
        text_add(&writer->text, line->next ? "\n" : "");
    }
    return WRITTEN;
}

/* `spec` is what follows an opening brace. */
static enum outcome write_field(struct writer *writer, const char *spec, const struct value *value)
{
    size_t name_length = strcspn(spec, ":}");
    const struct value *field = name_length ? value_field(value, spec, name_length) : value;
    const char *format = spec + name_length;
    if (!field)
        return IMPOSSIBLE;
    return starts_with(format, ":q")       ? write_quoted(writer, field)
           : starts_with(format, ":errno") ? write_errno(writer, field)
           : starts_with(format, ":host")  ? write_host(writer, field)
           : starts_with(format, ":lines") ? write_lines(writer, field)
                                           : write_plain(writer, field);
}

/* `choices` is what follows an opening bracket. */
static enum outcome write_choice(struct writer *writer, const char *choices, const struct value *value)
{
    for (const size_t start = writer->text.length;; choices++) {
        const char *end = choices + strcspn(choices, "|]");
        enum outcome outcome = expand(writer, choices, end, value);
        if (outcome != EMPTY)
            return outcome;
        writer->text.length = start;
        if (*end != '|')
            return WRITTEN;
        choices = end;
    }
}

static enum outcome expand(struct writer *writer, const char *template, const char *end,
                           const struct value *value)
{
    enum outcome worst = WRITTEN;
    for (const char *at = template; at < end && worst != IMPOSSIBLE; at++) {
        enum outcome outcome = WRITTEN;
        if (*at == '{' || *at == '[') {
            outcome = *at == '{' ? write_field(writer, at + 1, value) : write_choice(writer, at + 1, value);
            at += strcspn(at, *at == '{' ? "}" : "]");
        } else if (*at == '!') {
            outcome = worst == EMPTY ? EMPTY : IMPOSSIBLE;
        } else {
            text_char(&writer->text, *at);
        }
        worst = MAX(worst, outcome);
    }
    return worst;
}

void message_replace_fields(struct arena *arena, const struct module *module, size_t limit,
                            struct value *typed)
{
    const struct go_message *message = go_message_of(module, typed->dynamic_type);
    struct value *value = typed->first;
    if (!message || !message->is_error || value->kind == VALUE_NULL || value->kind == VALUE_ABSENT)
        return;
    /* A message that is simply one field keeps that field's length, and may be any bytes. */
    const char *template = message->template;
    size_t length = strlen(template);
    const struct value *whole = template[0] == '{' && strcspn(template, ":}") == length - 1
                                    ? value_field(value, template + 1, length - 2)
                                    : NULL;
    if (whole && (whole->kind == VALUE_STRING || whole->kind == VALUE_BYTES)) {
        *value = *whole;
        value->next = NULL;
        value->is_message = whole->kind == VALUE_STRING;
        return;
    }
    struct writer writer = {.module = module};
    if (expand(&writer, template, template + length, value) != IMPOSSIBLE) {
        size_t known = writer.cut ? MIN(writer.cut_at, writer.text.length) : writer.text.length;
        const uint8_t *bytes = arena_copy(arena, writer.text.bytes, known);
        *value = (struct value){.kind = VALUE_STRING,
                                .is_message = true,
                                .cut = writer.cut || known > limit,
                                .length_known = !writer.cut,
                                .length = known,
                                .bytes = bytes,
                                .size = utf8_trim(bytes, MIN(known, limit))};
    }
    text_free(&writer.text);
}
