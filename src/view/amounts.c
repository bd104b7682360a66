#include "view/amounts.h"

#include "base/match.h"

#include <math.h>

enum amount_unit unit_of_name(const char *name)
{
    return ends_with(name, "_ns")                                              ? UNIT_NANOSECONDS
           : ends_with(name, "_bytes") || ends_with(name, "_bytes_per_second") ? UNIT_BYTES
                                                                               : UNIT_NONE;
}

bool amount_of(const struct value *value, double *amount)
{
    *amount = value_is_number(value) ? value_as_real(value) : NAN;
    return isfinite(*amount);
}

void amount_write(struct text *out, double amount, enum amount_unit unit)
{
    static const char *const suffixes[][6] = {
        [UNIT_NONE] = {"", "k", "M", "G", "T"},
        [UNIT_NANOSECONDS] = {"ns", "µs", "ms", "s"},
        [UNIT_BYTES] = {"B", "KiB", "MiB", "GiB", "TiB"},
    };
    if (unit == UNIT_SHARE)
        return text_format(out, "%.1f%%", 100 * amount);
    const bool stays_plain = unit == UNIT_NONE && fabs(amount) < 1e5;
    size_t step = 0;
    for (; !stays_plain && fabs(amount) >= 999.5 && suffixes[unit][step + 1]; step++)
        amount /= unit == UNIT_BYTES ? 1024 : 1000;
    const double size = fabs(amount);
    if (size >= 1e7 || (size > 0 && size < 0.1))
        return text_format(out, "%.2g%s", amount, suffixes[unit][step]);
    const bool is_whole = !step && amount == floor(amount);
    text_format(out, "%.*f%s",
                is_whole || size >= 99.95 ? 0
                : size >= 9.995           ? 1
                                          : 2,
                amount, suffixes[unit][step]);
}

size_t column_width(const char *text)
{
    size_t width = 0;
    for (; *text; text++)
        width += ((uint8_t)*text & 0xc0) != 0x80;
    return width;
}

void column_write(struct text *out, const char *text, int width)
{
    const int gap = MAX(abs(width) - (int)column_width(text), 0);
    text_format(out, "%*s%s%*s", width > 0 ? gap : 0, "", text, width > 0 ? 0 : gap, "");
}
