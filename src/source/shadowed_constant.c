/* Constants and type aliases whose name a macro has taken, as -D TILE=64 takes that of `const int TILE = 16;`. Such a
 * declaration no longer compiles. If it were left out for that, its uses would quietly get the macro's value and type.
 */
#include "source/fate.h"

/* Whether a macro gave the token, which cannot be a declared name. */
static bool is_substitute(const unit *unit, uint32_t at)
{
    if (!unit_at(unit, at)->is_expanded || unit_marks(unit, at, "={[;"))
        return false;
    return unit_at(unit, at)->kind != TOKEN_NAME ||
           (unit_is_among(unit, at, " true false bool char short int long unsigned signed float double ") &&
            !unit_marks(unit, at + 1, "("));
}

/* The place after all the tokens that came of one use of a macro. */
static uint32_t skip_expansion(const unit *unit, uint32_t at)
{
    span use = unit_at(unit, at)->span;
    while (at < unit->tokens.count && unit_at(unit, at)->span.file == use.file &&
           unit_at(unit, at)->span.start == use.start)
        at++;
    return at;
}

/* Where a substitute stands for a declared name, or NOWHERE. */
static uint32_t find_substitute(const unit *unit, const declaration *declaration)
{
    bool in_value = false, is_enum = false, are_comparisons = false;
    for (uint32_t at = declaration->first; at < declaration->end;) {
        uint32_t after = is_substitute(unit, at) ? skip_expansion(unit, at) : at;
        bool begins_use = after > at && skip_expansion(unit, at - 1) <= at;
        if (begins_use && !in_value && unit_marks(unit, after, is_enum ? "=,}" : "={([,;") &&
            (unit_names(unit, at - 1) || unit_marks(unit, at - 1, is_enum ? "{," : ",>*&")))
            return at;
        is_enum |= unit_is(unit, at, "enum");
        in_value = unit_marks(unit, at, "=") || (in_value && !unit_marks(unit, at, ","));
        at = is_enum && unit_marks(unit, at, "{") ? at + 1 : unit_skip_item(unit, at, &are_comparisons);
    }
    return NOWHERE;
}

/* Whether the macro that is used at `at` gives one decimal `int`, perhaps negative or in parentheses. */
static bool gives_an_int(const unit *unit, uint32_t at)
{
    enum { SAFE_DIGITS = 9 };
    size_t numbers = 0;
    for (uint32_t end = skip_expansion(unit, at); at < end; at++) {
        bytes text = unit_at(unit, at)->text;
        if (unit_marks(unit, at, numbers ? ")" : "(-"))
            continue;
        if (text.size > SAFE_DIGITS || strspn(text.data, "0123456789") < text.size)
            return false;
        numbers++;
    }
    return numbers == 1;
}

/* Whether it declares nothing else, and the macro can stand for it with no change of type. */
static bool is_only_a_default(const unit *unit, const declaration *declaration, uint32_t name)
{
    bool are_comparisons = false, is_alias = unit_is_among(unit, declaration->first, " typedef using ");
    for (uint32_t at = declaration->first; at < name && !is_alias; at++)
        if (!unit_is_among(unit, at, " static inline const constexpr int enum { "))
            return false;
    for (uint32_t at = name; at < declaration->end; at = unit_skip_item(unit, at, &are_comparisons))
        if (unit_marks(unit, at, ","))
            return false;
    return is_alias || gives_an_int(unit, name);
}

void fates_keep_shadowed(host_code *host)
{
    const unit *unit = &host->unit;
    for (uint32_t i = 0, depth = 0; i < host->declarations.count; i++) {
        const declaration *declaration = &host->declarations.items[i];
        if (declaration->kind == DECLARATION_FRAME && declaration->parent == NOWHERE)
            depth += (uint32_t)unit_marks(unit, declaration->end - 1, "{") -
                     (depth > 0 && unit_marks(unit, declaration->first, "}"));
        bool may_be_constant = false;
        for (uint32_t at = declaration->first; at < declaration->end && !unit_marks(unit, at, "=({"); at++)
            may_be_constant |= unit_is_among(unit, at, " const constexpr enum typedef using ");
        uint32_t name =
            may_be_constant && declaration->kind != DECLARATION_CLASS ? find_substitute(unit, declaration) : NOWHERE;
        if (name == NOWHERE)
            continue;
        bool is_outermost = unit_at(unit, name)->span.file == 0 && depth == 0 && declaration->parent == NOWHERE;
        host->fates[i].is_marked |= !is_outermost || !is_only_a_default(unit, declaration, name);
    }
}
