/* Splits text that a person typed or a spreadsheet saved into rows of cells. */
#include "tools/shapes/table.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "core/arithmetic.h"
#include "core/file.h"
#include "core/status.h"

#define DIGITS "0123456789"

/* ---- Files ---- */

/* Lines are counted in an int, and a pipe or a device may never end. */
enum { MAX_FILE_BYTES = 1 << 30, MAX_STREAM_BYTES = 64 << 20 };

/* Replaces the text with its UTF-8 form. */
static gemmlet_status decode_utf16(const char *path, struct file_text *file)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return FAIL(GEMMLET_ERROR_FILE, "%s: this system cannot read UTF-16: save the file as UTF-8", path);
    size_t room = 2 * file->bytes;
    char *text = calloc(room + 1, 1), *from = file->data, *to = text;
    bool decoded = text && iconv(converter, &from, &file->bytes, &to, &room) != (size_t)-1;
    int cause = errno;
    iconv_close(converter);
    free(file->data);
    *file = (struct file_text){text, decoded ? (size_t)(to - text) : 0};
    return decoded ? GEMMLET_OK
                   : FAIL(GEMMLET_ERROR_FILE, "%s: cannot read it as UTF-16: %s", path, strerror(cause));
}

/* Drops byte-order marks, which joined files have in their middle, and makes no-break spaces plain. */
static void drop_invisibles(char *text)
{
    static const char *const swaps[][2] = {{"\xEF\xBB\xBF", ""}, {"\xC2\xA0", " "}, {"\xE2\x80\xAF", " "}};
    char *to = text;
    for (const char *from = text; *from;) {
        size_t i = 0;
        while (i < COUNT_OF(swaps) &&
               (*from != *swaps[i][0] || strncmp(from, swaps[i][0], strlen(swaps[i][0])) != 0))
            i++;
        if (i == COUNT_OF(swaps)) {
            *to++ = *from++;
        } else {
            from += strlen(swaps[i][0]);
            to = mempcpy(to, swaps[i][1], strlen(swaps[i][1]));
        }
    }
    *to = '\0';
}

static gemmlet_status decode(const char *path, struct file_text *file)
{
    if (strncmp(file->data, "\xFF\xFE", 2) == 0 || strncmp(file->data, "\xFE\xFF", 2) == 0)
        TRY(decode_utf16(path, file));
    if (strlen(file->data) != file->bytes)
        return FAIL(GEMMLET_ERROR_FILE, "%s: not text, since it holds a zero byte: save it as CSV in UTF-8",
                    path);
    drop_invisibles(file->data);
    return GEMMLET_OK;
}

gemmlet_status table_load(const char *path, char **text)
{
    struct file_text file;
    *text = NULL;
    struct stat kind;
    size_t limit = stat(path, &kind) == 0 && S_ISREG(kind.st_mode) ? MAX_FILE_BYTES : MAX_STREAM_BYTES;
    if (!file_read(path, limit, &file))
        return errno == EFBIG
                   ? FAIL(GEMMLET_ERROR_FILE, "%s: larger than the limit of %zu MiB", path, limit >> 20)
                   : FAIL(GEMMLET_ERROR_FILE, "%s: %s", path, strerror(errno));
    gemmlet_status status = decode(path, &file);
    if (status == GEMMLET_OK)
        *text = file.data;
    else
        free(file.data);
    return status;
}

/* ---- Rows ---- */

static bool ends_line(char c)
{
    return c == '\0' || c == '\n' || c == '\r';
}

static gemmlet_status too_long(void)
{
    return FAIL(GEMMLET_ERROR_FILE, "the line is longer than the limit of %d bytes", TABLE_MAX_ROW_BYTES);
}

gemmlet_status table_skip_line(struct table_cursor *cursor)
{
    size_t length = strcspn(cursor->at, "\r\n");
    if (length > TABLE_MAX_ROW_BYTES)
        return too_long();
    const char *at = cursor->at + length;
    while (at[0] == '\r' && at[1] == '\r' && at[2] == '\n') /* CRLF that was converted twice */
        at++;
    at += *at == '\r';
    at += *at == '\n';
    *cursor = (struct table_cursor){at, cursor->line + 1};
    return GEMMLET_OK;
}

struct scanner {
    const char *start, *at;
    int line;
    char separator;
    char *to; /* in the row's text */
};

static void skip_blanks(struct scanner *s)
{
    while (isblank((unsigned char)*s->at) && (*s->at != s->separator || s->separator == ' '))
        s->at++;
}

/* At the end of the line, or at a comment that trails it. "layer #3" holds no comment. */
static bool at_row_end(const struct scanner *s)
{
    return ends_line(*s->at) || (*s->at == '#' && s->at > s->start && isblank((unsigned char)s->at[-1]) &&
                                 !isdigit((unsigned char)s->at[1]));
}

static int separator_bytes(const struct scanner *s)
{
    if (s->separator == 'x' && s->at[0] == '\xC3' && s->at[1] == '\x97')
        return 2;
    return *s->at == s->separator || (s->separator == ' ' && *s->at == '\t') ||
           (s->separator == 'x' && *s->at == 'X');
}

static bool at_cell_end(const struct scanner *s)
{
    return at_row_end(s) || separator_bytes(s) > 0;
}

static gemmlet_status take_byte(struct scanner *s)
{
    if (s->at - s->start >= TABLE_MAX_ROW_BYTES)
        return too_long();
    *s->to++ = *s->at++;
    return GEMMLET_OK;
}

/* A doubled quote stands for one. */
static gemmlet_status take_quoted(struct scanner *s)
{
    char quote = *s->at++;
    while (s->at[0] != quote || s->at[1] == quote) {
        if (!*s->at)
            return FAIL(GEMMLET_ERROR_FILE, "a quote is never closed");
        s->line += *s->at == '\n' || (*s->at == '\r' && s->at[1] != '\n');
        s->at += *s->at == quote;
        TRY(take_byte(s));
    }
    s->at++;
    if (s->separator != ' ')
        skip_blanks(s);
    return at_cell_end(s) ? GEMMLET_OK : FAIL(GEMMLET_ERROR_FILE, "text follows a closing quote");
}

static gemmlet_status take_cell(struct scanner *s, const char **cell)
{
    char *text = s->to;
    /* A lone apostrophe quotes nothing. */
    if (*s->at == '"' || (*s->at == '\'' && s->at[1 + strcspn(s->at + 1, "'\r\n")] == '\''))
        TRY(take_quoted(s));
    while (!at_cell_end(s))
        TRY(take_byte(s));
    while (s->to > text && isspace((unsigned char)s->to[-1]))
        s->to--;
    *s->to++ = '\0';
    *cell = text + strspn(text, " \t\r\n");
    return GEMMLET_OK;
}

/* Such as #DIV/0!, #NAME? or #N/A, which is a faulty cell and no comment. */
static bool is_spreadsheet_error(const char *text)
{
    size_t length = strspn(text, "#/0ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    return strncmp(text, "#N/A", 4) == 0 || (length > 3 && (text[length] == '!' || text[length] == '?'));
}

/* A first cell of "#" alone heads a column of row numbers. Markdown's code fences count as comments. */
static bool is_comment(const char *text, char separator)
{
    text += strspn(text, " \t");
    text += *text == '"' && text[1] == '#' && text[2] != '"';
    if (*text == '#')
        return (separator == ' ' || text[1] != separator) && !is_spreadsheet_error(text);
    return strncmp(text, "//", 2) == 0 || strncmp(text, "```", 3) == 0;
}

static bool holds_nothing(const struct table_row *row)
{
    for (int i = 0; i < row->count; i++)
        if (row->cells[i][strspn(row->cells[i], "-=:+")])
            return false;
    return true;
}

gemmlet_status table_read_row(struct table_cursor *cursor, char separator, struct table_row *row)
{
    row->count = 0;
    if (is_comment(cursor->at, separator))
        return table_skip_line(cursor);

    struct scanner s = {cursor->at, cursor->at, cursor->line, separator, row->text};
    skip_blanks(&s);
    for (;;) {
        if (row->count == TABLE_MAX_CELLS)
            return FAIL(GEMMLET_ERROR_FILE, "the row has more than the limit of %d cells", TABLE_MAX_CELLS);
        TRY(take_cell(&s, &row->cells[row->count++]));
        if (at_row_end(&s))
            break;
        s.at += separator_bytes(&s);
        skip_blanks(&s);
        if (separator == ' ' && at_row_end(&s))
            break;
    }
    if (holds_nothing(row))
        row->count = 0;
    struct table_cursor end = {s.at, s.line};
    TRY(table_skip_line(&end));
    *cursor = end;
    return GEMMLET_OK;
}

/* ---- Numbers ---- */

/* Takes 4.096E+03, which has all its digits, but not 4.1E+03, which a spreadsheet may have rounded. */
static gemmlet_status read_scientific(const char *cell, int64_t *value)
{
    char *end;
    double real = strtod(cell, &end);
    size_t digits = 1 + (cell[1] == '.' ? strspn(cell + 2, DIGITS) : 0);
    if (*end || strpbrk(cell, "xX") || real != floor(real) || real >= fmin(pow(10, (double)digits), 0x1p53))
        return FAIL(GEMMLET_ERROR_FILE, "'%.40s' is not a whole number with all its digits written", cell);
    *value = (int64_t)real;
    return GEMMLET_OK;
}

gemmlet_status table_read_integer(const char *cell, char separator, int64_t *value)
{
    if (isdigit((unsigned char)cell[0]) && strpbrk(cell, "eE"))
        return read_scientific(cell, value);

    const char *start = cell + (*cell == '+' || *cell == '-');
    size_t leading = strspn(start, DIGITS);
    const char *end = start + leading;

    char mark = '\0'; /* between groups of three digits */
    int groups = 0;
    if (leading >= 1 && leading <= 3 && *start != '0' && *end && strchr(",.'_ ", *end))
        for (; *end == start[leading] && strspn(end + 1, DIGITS) == 3; end += 4, groups++)
            mark = *end;

    const char *rest = end;
    if ((*rest == '.' || *rest == ',') && *rest != mark)
        rest += 1 + strspn(rest + 1, "0");
    if (leading == 0 || *rest)
        return FAIL(GEMMLET_ERROR_FILE, "'%.40s' is not a whole number written out in digits", cell);

    /* Where commas separate the cells, the decimal mark is the point. */
    bool may_be_decimal = mark == '.' || (mark == ',' && separator != ',');
    if (groups == 1 && may_be_decimal && rest == end && strcmp(end - 3, "000") == 0)
        return FAIL(GEMMLET_ERROR_FILE, "'%.40s' could be %.*s or %.*s000: write it in digits alone", cell,
                    (int)leading, start, (int)leading, start);
    if (mark == '.' && separator == ',' && groups == 1)
        return FAIL(GEMMLET_ERROR_FILE, "'%.40s' is not a whole number written out in digits", cell);

    *value = 0;
    for (const char *at = start; at < end; at++)
        if (*at != mark && !checked_multiply_add(*value, 10, *at - '0', value))
            return FAIL(GEMMLET_ERROR_FILE, "'%.40s' is beyond the limit of 2^63 - 1", cell);
    if (*cell == '-')
        *value = -*value;
    return GEMMLET_OK;
}
