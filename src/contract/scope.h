/* What a contract's names stand for in one call, and working out expressions from them. */
#pragma once

#include "contract/configuration.h"
#include "contract/tune.h"

typedef struct binding {
    int64_t value;
    bool is_known;
    bool is_given;         /* a buffer that was passed; a list whose items are among the call's sizes */
    int8_t rank;           /* of a buffer */
    uint16_t alignment;    /* of a buffer */
    uint32_t element_size; /* of a buffer, or of the type that a param names; 0 where it is not known */
} binding;

/* Evaluating remembers values in the scope, so one thread uses it at a time. */
typedef struct scope {
    const contract *contract;
    const kiln_device_info *device;
    binding *bindings;                   /* one for each symbol */
    const configuration *config;         /* NULL until one is chosen */
    bool is_generic;                     /* each let takes its `else` */
    bool is_blank;                       /* there is no call or device, so even defaults count as unknown */
    const char *missing;                 /* the name that last had no value */
    int_list *lists;                     /* one for each list, which counts where its binding is known */
    int64_t items[CONTRACT_MAX_NESTING]; /* where each open comprehension has got to */
} scope;

/* Declares `name`, a copy of the scope `from` at that configuration. Its bindings and lists are on the stack, and take
 * only what the contract needs: these nest several deep, on threads whose stacks may be small. */
/* clang-format off */
#define SCOPE_AT(name, from, at, generic)                                  \
    const struct scope *name##_from_ = (from);                             \
    _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wvla\"") \
    binding name##_bindings_[name##_from_->contract->symbols.count + 1];   \
    int_list name##_lists_[name##_from_->contract->list_count + 1];        \
    _Pragma("GCC diagnostic pop")                                          \
    struct scope name = scope_fork(name##_bindings_, name##_lists_, name##_from_, at, generic)
/* clang-format on */
scope scope_fork(binding *bindings, int_list *lists, const scope *from, const configuration *config, bool is_generic);

/* Gives a scope bindings and lists of its own: copies of those it has, or where it has none, unknown ones. */
kiln_status scope_allocate(scope *scope, arena *arena);

/* Overflow and division by zero give `bad-contract` at the operator; a scalar with no value gives `argument-count`. */
kiln_status scope_evaluate(int64_t *value, scope *scope, const expression *expression);

/* The same for an expression that gives a list, and for one that makes a number of a list. */
kiln_status scope_evaluate_list(int_list *list, scope *scope, const expression *node);
kiln_status scope_evaluate_on_list(int64_t *value, scope *scope, const expression *node);

/* Whether an evaluation failed only for want of a value. */
static inline bool scope_lacks(const scope *scope, kiln_status status)
{
    return status == KILN_ERROR_ARGUMENT_COUNT && scope->missing;
}

/* A tune's default may name one of its values in quotes. That evaluates to SCOPE_LISTED plus the value's index. */
#define SCOPE_LISTED INT64_MIN

/* The value of a name. */
kiln_status scope_value(int64_t *value, scope *scope, const symbol *symbol);
kiln_status scope_list(int_list *list, scope *scope, const symbol *symbol);

/* Gives a list its value. */
void scope_set_list(scope *scope, const symbol *symbol, const int_list *list);

/* The value of a param, or of a tune in the scope's configuration. */
tune_value scope_macro(const scope *scope, const symbol *macro);

/* A pass's launch lines. The grid is zero where the pass is left out. */
kiln_status scope_launch(kiln_launch_desc *launch, scope *scope, const pass *pass);

/* Fails with the check's message unless it holds. */
kiln_status scope_check(scope *scope, const condition *check);

/* The quoted text of a `check` or `option` line, with each `{expression}` filled in. */
kiln_status scope_fill_in(bytes *text, arena *arena, scope *scope, const condition *line);

/* What one run of the scope's configuration achieves, in the contract's `work_unit`; 0 where its section has no `work`.
 */
kiln_status scope_work(double *work, scope *scope);
