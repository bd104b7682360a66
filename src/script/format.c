#include "script/format.h"

#include <ctype.h>
#include <string.h>

enum {
    WIDTH_LIMIT = 1024
};

/* -1 if there are no digits. Saturates just past the limit. */
static int read_number(const char **at)
{
    int number = -1;
    for (; isdigit((unsigned char)**at); (*at)++)
        if (number <= WIDTH_LIMIT)
            number = (number < 0 ? 0 : number * 10) + (**at - '0');
    return number;
}

static unsigned read_size(const char **at)
{
    char modifier = **at;
    if (!modifier || !strchr("hljzt", modifier))
        return 4;
    bool doubled = (modifier == 'h' || modifier == 'l') && (*at)[1] == modifier;
    *at += 1 + doubled;
    if (modifier == 'h')
        return doubled ? 1 : 2;
    return 8;
}

static bool check_letter(char letter, struct error *error)
{
    if (!letter)
        return fail(error, "the format ends inside a conversion; write %%%% for a percent sign");
    if (letter == '*')
        return fail(error, "a width or precision of * is not supported; write the number in the format");
    if (!isgraph((unsigned char)letter))
        return fail(error, "a conversion lacks its letter; write %%%% for a percent sign");
    if (!strchr("diuxXocpsfegr", letter))
        return fail(error, "%%%c is not a conversion; use one of d i u x X o c p s f e g r", letter);
    return true;
}

bool format_next(const char **format, struct format_part *out, struct error *error)
{
    const char *at = strchrnul(*format, '%');
    while (at[0] && at[1] == '%')
        at = strchrnul(at + 2, '%');
    *out = (struct format_part){
        .text = *format, .text_length = (size_t)(at - *format), .width = -1, .precision = -1, .size = 4};
    if (!*at) {
        *format = at;
        return true;
    }

    for (at++; *at && strchr("-+ #0", *at); at++)
        if (!strchr(out->flags, *at))
            out->flags[strlen(out->flags)] = *at;
    out->width = read_number(&at);
    if (*at == '.') {
        at++;
        int precision = read_number(&at);
        out->precision = precision < 0 ? 0 : precision;
    }
    if (out->width > WIDTH_LIMIT || out->precision > WIDTH_LIMIT)
        return fail(error, "a width or precision may be at most %d", WIDTH_LIMIT);
    out->size = read_size(&at);
    if (!check_letter(*at, error))
        return false;
    out->letter = *at++;
    if (out->letter == 'p')
        out->size = 8;
    if (out->letter == 'r' && (*at == 'x' || *at == 'h'))
        out->buffer_style = *at++;
    *format = at;
    return true;
}
