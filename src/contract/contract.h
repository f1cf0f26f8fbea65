/* A template's `#pragma kiln` lines, parsed. docs/contract.md has the language. Nothing here touches a file. */
#pragma once

#include "contract/list.h"
#include "source/source.h"
#include <kiln/template.h>

enum {
    CONTRACT_MAX_LINES = 2048,
    CONTRACT_MAX_SIZE = 1 << 17,
    CONTRACT_MAX_TERMS = 1 << 14,
    CONTRACT_MAX_SYMBOLS = 1024,
    CONTRACT_MAX_LISTS = 96,
    CONTRACT_MAX_NESTING = 3, /* of comprehensions */
    CONTRACT_MAX_OPERANDS = 64,
    CONTRACT_MAX_SECTIONS = 32,
    CONTRACT_MAX_PASSES = 8,
    CONTRACT_MAX_TUNES = 32,
    CONTRACT_MAX_RUNS = 1024,
    CONTRACT_MAX_VALUES = 1 << 30,
    CONTRACT_MAX_DEPTH = 200,
    CONTRACT_MAX_ALIGNMENT = 256
};

#define WRONG(where, ...) FAIL_AT(KILN_ERROR_BAD_CONTRACT, where, __VA_ARGS__)

typedef struct expression expression;
typedef struct symbol symbol;

/* What a buffer holds, or what a scalar is. */
typedef struct element {
    kiln_type type; /* of it or of its lanes */
    size_t size;
} element;

/* That of a type which needs no declaration, such as "uint16_t" or "float4"; else, as for NULL, zero. */
element element_named(const char *name);

typedef struct axis {
    expression *extent; /* NULL for `*` */
    expression *stride; /* NULL: over the whole of the next axis */
    bool is_group;      /* the extent is then a scalar's name, or a list */
    expression *group_rank;
} axis;

typedef struct shape {
    const char *text; /* "[rows][cols]" */
    int rank;
    axis axes[KILN_MAX_RANK];
} shape;

/* Values of a `tune`: one as it was written, or a range. A `param` has one. */
typedef struct run {
    const char *text;  /* NULL for a range */
    const char *macro; /* what the kernel gets, where it would read `text` as another value; else NULL */
    bool is_integer;
    int64_t first, step;
    uint32_t count;
} run;

typedef enum symbol_kind {
    /* What a caller gives: the operands. */
    SYMBOL_SCALAR,
    SYMBOL_BUFFER,
    SYMBOL_CONSTANT,
    SYMBOL_PARAM,
    /* What belongs to one section, unless it `is_common`. */
    SYMBOL_SCRATCH,
    SYMBOL_TUNE,
    SYMBOL_LET,
    SYMBOL_VALUE
} symbol_kind;

struct symbol {
    const char *name;
    const char *alias; /* a second name of a buffer, or NULL */
    symbol_kind kind;
    location where;
    size_t index;    /* in the contract's symbols */
    size_t section;  /* that first names it */
    size_t position; /* among the operands, or among its section's tunes or scratch buffers */

    expression *formula; /* a let's or value's; the default of a scalar or tune, or NULL */
    expression *generic; /* a let's `else`, or NULL */
    bool has_decimal;    /* a scalar's default is no integer, but this */
    double decimal;
    LIST(run) runs; /* a param's or tune's values */
    uint32_t value_count;
    bool is_defined;      /* by the caller */
    const char *narrowed; /* "64,128", for a tune that the caller left several values; else NULL */
    bool is_type;         /* a param that is some operand's type */
    bool is_counted;      /* a param that some expression takes for a number */
    bool is_common;       /* a value that is the same in every section, and so is declared once for all */

    bool is_list;              /* a scalar or a value that is a list of integers */
    size_t list_index;         /* among the contract's lists */
    const char **item_names;   /* of a caller's list: "shape[0]" and so on */
    const int_list *preset;    /* what a define gave it, or NULL */
    bool is_shape, is_strides; /* some array's shape uses a caller's list so */

    kiln_role role;
    const shape *shape;
    const shape *shorthand;   /* from `size values[z][y][x]`, or NULL */
    const char *type;         /* of it or its elements, as the contract or else the source spells it; or NULL */
    bool is_type_stated;      /* by the contract */
    const symbol *type_param; /* the param that `type` names, or NULL */
    const struct pass_argument *first_use; /* NULL for a `size` or constant */
    bool is_optional, is_zeroed;
    bool is_size;      /* a scalar that some expression uses */
    bool is_shorthand; /* a scalar that only spells an axis of a shorthand */
    bool is_measured;  /* some expression asks for its sizeof */
    bool is_aligned;   /* some expression asks for its alignment */
};
typedef LIST(symbol *) symbols;

/* A scalar's default, as one pass writes it. */
typedef struct scalar_default {
    expression *formula;
    bool is_decimal;
    double decimal;
} scalar_default;

/* One of a kernel's parameters. */
typedef struct pass_argument {
    const char *name;
    symbol *symbol;
    location where;
    bool must_fill;     /* this pass marks it `out` */
    const shape *shape; /* as this pass states it, or NULL */
    const char *type;   /* likewise */
    scalar_default by_default;
} pass_argument;

typedef struct pass {
    const char *kernel;     /* as written: "physics::step<T>" */
    const char *plain_name; /* "step" */
    location where;
    LIST(pass_argument) arguments;
    expression *block[3], *grid[3], *cluster[3], *shared, *skip; /* NULL where not written */
    expression *early_when;                                      /* likewise */
    bool is_cooperative, is_early;
} pass;

/* Part of a check's message: text, then the value of an expression unless that is NULL. */
typedef struct message_piece {
    const char *text;
    expression *filler;
} message_piece;

/* A `when`, `require`, `check` or `option` line. */
typedef struct condition {
    expression *test; /* NULL for an `option` with no `when` */
    const char *text; /* the test as it was written */
    location where;
    size_t section;
    LIST(message_piece) pieces;
} condition;
typedef LIST(condition) conditions;

typedef struct section {
    const char *name; /* its first kernel's; where sections share that, "name#2" and so on */
    LIST(pass) passes;
    symbols tunes, lets, scratch;
    conditions whens, requirements, options;
    expression *prefer;  /* where it is the default ahead of earlier sections, or NULL */
    expression *work;    /* what one run achieves, or NULL */
    uint32_t uncompared; /* a bit for each of its tunes that changes the outputs on purpose */
} section;

typedef struct contract {
    const char *name; /* the `call` line's; else the first section's, or `sum` where all are like `sum_rows` */
    symbols symbols;
    symbols operands; /* a call's arguments in order, then the constants */
    size_t argument_count;
    size_t list_count;
    symbols params;
    const pass *call; /* the `call` line, or NULL */
    LIST(section) sections;
    conditions checks;
    bool is_separate;         /* its lines are not in the source */
    const section *reference; /* or NULL */
    const char *work_unit;    /* NULL with no `work` line */
    bool has_tolerance;
    double relative_tolerance, absolute_tolerance;
} contract;

/* Text with no byte-order mark or CRLF, and what diagnostics call it. */
typedef struct named_text {
    const char *name;
    bytes text;
    const source_file *files; /* of a source whose headers may have lines too, itself first; or NULL */
} named_text;

/* Whether the source has a `#pragma kiln` line outside its comments and strings. */
kiln_status contract_is_in(bool *found, bytes source);

/* Reads the lines of `separate` if it has data, else those of `source`. Either way the source's declarations give
 * the types that the lines leave out. Fails with `bad-contract`. Only the names need outlive the contract. */
kiln_status contract_parse(contract *contract, arena *arena, named_text source, named_text separate);

/* A caller's list that chooses what a call does, as an order of axes would, and not how large it is. */
static inline bool symbol_is_selector(const symbol *symbol)
{
    return symbol->is_list && !symbol->is_shape && !symbol->is_strides;
}

/* Takes "NAME=VALUE": sets a param or a list, or leaves a tune those values. Fails with `unknown-parameter`. */
kiln_status contract_define(contract *contract, arena *arena, const char *define);

/* What a param, or a tune that was defined, is set to. */
static inline const char *symbol_setting(const symbol *symbol)
{
    return symbol->narrowed ? symbol->narrowed : symbol->runs.items[0].text;
}

/* After the last define: gives each type one spelling, and lists every param and each tune that was defined, as
 * "T=float AXIS=0". */
kiln_status contract_parameters(const char **parameters, contract *contract, arena *arena);

/* Where one of the source's files would #define or #undef a `param`, `tune` or `let` name, points its text at a copy
 * with those lines blanked. Fails with `bad-contract` where the file has its own meaning for the name, as a header is
 * taken to have unless the contract is separate. */
kiln_status contract_override(named_text *file, arena *arena, const contract *contract, bool is_header);

/* What the name means in that section, or NULL. */
symbol *contract_find(const contract *contract, size_t section, bytes name);
